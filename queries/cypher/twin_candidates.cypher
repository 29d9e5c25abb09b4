// Which datasets are there, are they written or only used, and what are they tied to?
MATCH (d:Dataset) WHERE NOT coalesce(d.dropped, false)
RETURN collect([
  d.id, d.namespace, d.name,
  EXISTS { (d)<-[:WRITES|FEEDS]-() },
  EXISTS { (d)<-[:READS|COMMIT_OF]-() },
  COLLECT { MATCH (d)<-[:COLUMN_OF]-(c) WHERE c.dropped = false RETURN c.name },
  COLLECT { MATCH (d)-[:SAME_AS {current: true}]->(other) WHERE NOT coalesce(other.dropped, false) RETURN other.id },
  COLLECT { MATCH (d)-[:FEEDS]->(other) RETURN DISTINCT other.id }
])
