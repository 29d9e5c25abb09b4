// Which query logs are watched, what is wrong with each, and from when until when has it been read?
MATCH (j:Job {integration: $p.integration, type: $p.type, retired: false})
OPTIONAL MATCH (j)<-[:RUN_OF]-(r)
WITH j, min(r._first) AS first, max(r._last) AS last ORDER BY j.namespace, j.name
RETURN collect([j.namespace, j.name, coalesce(j.description, ''), first, last])
