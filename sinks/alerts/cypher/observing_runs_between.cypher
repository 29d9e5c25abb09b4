// Which runs gave a schema for this table between two times?
MATCH (d:Dataset {id: $p.dataset})<-[:READS|WRITES]-(j)
CALL (j) { MATCH (r:Run) WHERE r._job = j.id AND r._last > $p.since RETURN r }
MATCH (r)-[e:READ|WROTE]->(d) WHERE e.schema IS NOT NULL AND r._first <= $p.until
RETURN collect(DISTINCT r.id)
