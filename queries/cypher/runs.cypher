// Which runs have there been, the latest first?
MATCH (j:Job <which>)<-[:RUN_OF]-(r)
WHERE r._last >= $since AND ($state IS NULL OR r.state = $state) AND ($namespace IS NULL OR j.namespace = $namespace)
WITH r, j ORDER BY r._last DESC, r.id LIMIT $limit
RETURN r {.*, _state: null, namespace: j.namespace, name: j.name} AS run
