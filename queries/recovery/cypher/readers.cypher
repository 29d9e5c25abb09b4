// Which runs have read these datasets since a time, or are still going on?
UNWIND $p.datasets AS name
MATCH (d:Dataset {id: name})<-[e:READS]-(j)
CALL (j) {
  MATCH (r:Run) WHERE r._job = j.id AND r._last >= $p.since RETURN r
UNION
  MATCH (r:Run) WHERE r._job = j.id AND r._open_until >= $p.since RETURN r
UNION
  MATCH (r:Run) WHERE r._job = j.id AND r._last >= 0
  WITH r ORDER BY r._job DESC, r._last DESC LIMIT 1
  WITH r WHERE r.state = 'RUNNING' RETURN r
}
WITH r, e, d WHERE e._from_sql OR (r)-[:READ]->(d)
WITH DISTINCT r ORDER BY r._last LIMIT $p.limit
RETURN collect(r.id)
