// Which jobs are there, and how did each last run? The single statements of a task or model are left out.
MATCH (j:Job)
WHERE ($p.namespace IS NULL OR j.namespace = $p.namespace) AND ($p.owner IS NULL OR $p.owner IN j.owners)
  AND j._statement IS NULL
WITH j ORDER BY j.namespace, j.name LIMIT $p.limit
RETURN j.namespace AS namespace, j.name AS name, j.owners AS owners, j.retired AS retired, head(COLLECT {
  MATCH (r:Run) WHERE r._job = j.id AND r._last >= 0
  WITH r ORDER BY r._job DESC, r._last DESC LIMIT 1
  RETURN r {.*, _state: null, namespace: j.namespace, name: j.name}
}) AS run
