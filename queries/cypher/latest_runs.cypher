// Which runs of each of these jobs were the last to begin before a time?
UNWIND $p.jobs AS job
MATCH (j:Job {id: job})
// The index has when a run was last heard of. A run that began after all of these was heard of after that too.
CALL (j) {
  MATCH (r:Run) WHERE r._job = j.id AND r._last >= 0 AND r._first < $p.before
  WITH r ORDER BY r._job DESC, r._last DESC LIMIT $p.limit
  RETURN CASE WHEN max(r._first) < min(r._last) THEN max(r._first) ELSE min(r._last) END AS since
}
RETURN collect([job, COLLECT {
  MATCH (r:Run) WHERE r._job = j.id AND r._last >= since AND r._first < $p.before
  WITH r ORDER BY r._first DESC, r.id LIMIT $p.limit
  RETURN r {.*, _state: null, namespace: j.namespace, name: j.name}
}])
