// Which run of each of these jobs was the last to be heard of? It may be an old one that was cleared.
UNWIND $p.jobs AS job
CALL (job) {
  MATCH (r:Run) WHERE r._job = job AND r._last >= 0
  RETURN r ORDER BY r._job DESC, r._last DESC LIMIT 1
}
RETURN collect(r.id)
