// Which runs that list each table as an output began between the stored commits on either side of a span of time?
UNWIND $p.spans AS span
MATCH (d:Dataset {id: span[0]}) WHERE EXISTS { (d)<-[:WROTE]-(:Run) }
WITH d,
  coalesce(head(COLLECT {
    MATCH (c:Commit) WHERE c._dataset = span[0] AND c._at < span[1]
    RETURN c._at ORDER BY c._dataset DESC, c._at DESC LIMIT 1
  }), -$p.never) AS since,
  coalesce(head(COLLECT {
    MATCH (c:Commit) WHERE c._dataset = span[0] AND c._at > span[2]
    RETURN c._at + 1000 ORDER BY c._dataset, c._at LIMIT 1
  }), $p.never) AS until
MATCH (d)<-[:WRITES]-(j)
CALL (j, since) { MATCH (r:Run) WHERE r._job = j.id AND r._last >= since RETURN r }
WITH r, d, until WHERE r._first <= until AND (r)-[:WROTE]->(d)
RETURN collect(DISTINCT r.id)
