// Which version did each of these reads see? Unless its event says, the newest that there was when its run began.
CALL () {
  UNWIND $p.reads AS read
  MATCH (r:Run {id: read[0]})-[e:READ]->(d) USING INDEX SEEK r:Run(id)
  WHERE d.id = read[1]  // with a label, Neo4j may start from all its reads
  RETURN r, e, d
UNION
  UNWIND $p.tables AS table
  MATCH (d:Dataset {id: table[0]})<-[:READS]-(j) USING INDEX SEEK d:Dataset(id)
  CALL (j, table) { MATCH (r:Run) WHERE r._job = j.id AND r._last >= table[1] RETURN r }
  MATCH (r)-[e:READ]->(d) WHERE r._first >= table[1]
  RETURN r, e, d
}
WITH r, e, d WHERE coalesce(e.version_implied, true)
WITH e, head(COLLECT {
  MATCH (c:Commit) USING INDEX SEEK c:Commit(_dataset, _at) WHERE c._dataset = d.id AND c._at <= r._first
  RETURN c.version ORDER BY c._dataset DESC, c._at DESC, c.version DESC LIMIT 1
}) AS version
SET e.version = version, e.version_implied = CASE WHEN version IS NOT NULL THEN true END
