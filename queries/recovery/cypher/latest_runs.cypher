// Which run did each of these jobs last begin?
UNWIND $p.jobs AS job
CALL (job) {
  MATCH (r:Run) WHERE r._job = job AND r._last >= 0
  RETURN r ORDER BY r._job DESC, r._last DESC LIMIT 1
}
RETURN collect([job, r.id])
