// Did a run give this dataset another name between two times?
RETURN EXISTS {
  MATCH (d:Dataset {id: $p.dataset})-[:RENAMED_TO]->()<-[:WROTE {lifecycle: 'RENAME'}]-(r)-[:READ]->(d)
  WHERE $p.since < r._succeeded < $p.at
}
