// Which runs of each of these jobs were the last to be heard of, among those that began before a time?
UNWIND $p.jobs AS job
MATCH (j:Job {id: job})
RETURN collect([job, COLLECT {
  MATCH (r:Run) WHERE r._job = j.id AND r._last >= 0 AND r._first < $p.before
  WITH r ORDER BY r._job DESC, r._last DESC LIMIT $p.limit
  RETURN r {.*, _state: null, namespace: j.namespace, name: j.name} ORDER BY r._first DESC, r.id
}])
