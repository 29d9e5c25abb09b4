// For each of these tables: by which names is it known, and which runs could have made its commits of a period?
UNWIND $p.tables AS table
MATCH (start:Dataset {id: table.dataset})-[:SAME_AS*0.. {current: true}]->(d) USING INDEX SEEK start:Dataset(id)
WITH table, collect(DISTINCT d) AS names
CALL (table, names) {
  UNWIND names AS d
  MATCH (d)<-[:WRITES]-(j)
  CALL (j, table) {
    MATCH (r:Run) WHERE r._job = j.id AND r._last >= table.first RETURN r
  UNION
    MATCH (r:Run) WHERE r._job = j.id AND r._open_until >= table.first RETURN r
  }
  WITH r, d, table WHERE r._first <= table.last AND (r)-[:WROTE]->(d)
  RETURN r
UNION
  UNWIND table.run_ids AS run_id
  MATCH (top:Run {run_id: run_id})<-[:CHILD_OF*0..]-(r) USING INDEX SEEK top:Run(run_id)
  RETURN DISTINCT r
UNION
  UNWIND table.query_ids AS query_id
  MATCH (r:Run {query_id: query_id})
  RETURN r
}
WITH table, names, collect(r.id) AS runs
RETURN collect([table.dataset, [d IN names | d.id], runs])
