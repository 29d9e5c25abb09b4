// Which of these jobs had written its dataset, with success, before a time?
UNWIND $p.pairs AS pair
MATCH (j:Job {id: pair[0]}) USING INDEX SEEK j:Job(id)
WHERE EXISTS {
  MATCH (j)<-[:RUN_OF]-(r) WHERE r._succeeded < $p.before AND pair[1] IN [(r)-[:WROTE]->(d) | d.id]
    AND NOT pair[1] IN coalesce(r._unwritten, [])
}
RETURN collect(pair)
