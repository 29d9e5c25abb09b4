// Which runs had their last event before a time, and what children, commits and schemas has each? A run that is only named as a
// parent has no time.
MATCH (r:Run) WHERE coalesce(r._last, 0) < $p.before
WITH r ORDER BY r._last DESC LIMIT $p.limit
MATCH (r)-[:RUN_OF]->(j)
RETURN r.id AS id, r.run_id AS run_id, j.id AS job, head([(r)-[:CHILD_OF]->(p) | p.id]) AS parent,
  COUNT { (r)<-[:CHILD_OF]-() } AS children, [(r)-[:COMMITTED]->(c) | c.id] AS commits,
  [(r)-[e:READ|WROTE]->(d) WHERE e.schema IS NOT NULL | d.id] AS datasets
