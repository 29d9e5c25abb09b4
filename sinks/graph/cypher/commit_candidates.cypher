// Which runs could have made a table's commits of a period, and by which names is the table known?
MATCH (:Dataset {id: $dataset})-[:SAME_AS*0.. {current: true}]->(d)
WITH collect(DISTINCT d) AS names
CALL (names) {
  UNWIND names AS d
  MATCH (d)<-[:WROTE]-(r:Run)
  WHERE r._first <= $last AND (r._ended IS NULL OR r._ended >= $first OR r._last >= $first)
  RETURN r
UNION
  MATCH (named:Run) WHERE named.run_id IN $run_ids
  MATCH (named)<-[:CHILD_OF*0..]-(r)
  RETURN DISTINCT r
UNION
  MATCH (r:Run) WHERE r.query_id IN $query_ids
  RETURN r
}
WITH names, collect(r.id) AS runs
RETURN [[d IN names | d.id], runs]
