// Which commits could these changed runs, or these changed aliases, link to another run than before?
CALL () {
  UNWIND $p.periods AS table
  MATCH (start:Dataset {id: table[0]})-[:SAME_AS*0.. {current: true}]->(d) USING INDEX SEEK start:Dataset(id)
  WHERE EXISTS { (d)<-[:COMMIT_OF]-() }
  WITH DISTINCT table, d
  UNWIND table[1] AS period
  MATCH (c:Commit) WHERE c._dataset = d.id AND period[0] <= c._at <= period[1]
  RETURN c
UNION
  MATCH (c:Commit) WHERE c.stamp IN $p.run_ids RETURN c
UNION
  MATCH (c:Commit) WHERE c._listener IN $p.run_ids RETURN c
UNION
  MATCH (c:Commit) WHERE c.query_id IN $p.query_ids RETURN c
}
RETURN collect(c.id)
