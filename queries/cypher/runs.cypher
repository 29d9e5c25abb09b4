// Which runs have there been, the latest first? Those of single SQL statements are listed only when their job is named.
MATCH (j:Job <which>) WHERE (j._statement IS NULL OR $p.job IS NOT NULL) AND ($p.namespace IS NULL OR j.namespace = $p.namespace)
CALL (j) {
  MATCH (r:Run) WHERE r._job = j.id AND r._last >= $p.since AND ($p.state IS NULL OR r.state = $p.state)
  RETURN r ORDER BY r._job DESC, r._last DESC LIMIT $p.limit
}
WITH r, j ORDER BY r._last DESC, r.id LIMIT $p.limit
RETURN r {.*, _state: null, namespace: j.namespace, name: j.name} AS run
