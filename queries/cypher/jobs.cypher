// Which jobs are there, and how did each last run?
MATCH (j:Job)
WHERE ($namespace IS NULL OR j.namespace = $namespace) AND ($owner IS NULL OR $owner IN j.owners)
WITH j ORDER BY j.namespace, j.name LIMIT $limit
RETURN j.namespace AS namespace, j.name AS name, j.owners AS owners, j.retired AS retired, head(COLLECT {
  MATCH (j)<-[:RUN_OF]-(r) WHERE r._last IS NOT NULL
  WITH r ORDER BY r._last DESC, r.id LIMIT 1
  RETURN r {.*, _state: null, namespace: j.namespace, name: j.name}
}) AS run
