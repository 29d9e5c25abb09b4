// Which commits could these changed runs, or these changed aliases, tie to another run than before?
CALL () {
  UNWIND $spans AS span
  MATCH (:Dataset {id: span.dataset})-[:SAME_AS*0.. {current: true}]->(d)
  WITH DISTINCT span, d
  MATCH (c:Commit) WHERE c._dataset = d.id AND span.first <= c._at <= span.last
  RETURN c
UNION
  MATCH (c:Commit) WHERE c.stamp IN $run_ids RETURN c
UNION
  MATCH (c:Commit) WHERE c._listener IN $run_ids RETURN c
UNION
  MATCH (c:Commit) WHERE c.query_id IN $query_ids RETURN c
}
RETURN collect(c.id)
