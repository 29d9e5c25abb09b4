// Which runs have read these datasets since a time?
UNWIND $p.datasets AS name
MATCH (d:Dataset {id: name})
CALL (d) {
  MATCH (d)<-[:READ]-(r) RETURN r
UNION
  MATCH (d)<-[:READS {_from_sql: true}]-()<-[:RUN_OF]-(r) RETURN r
}
WITH DISTINCT r WHERE r._last >= $p.since OR r.state = 'RUNNING'
WITH r ORDER BY r._last LIMIT $p.limit
RETURN collect(r.id)
