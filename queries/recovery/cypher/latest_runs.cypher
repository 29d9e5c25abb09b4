// Which run did each of these jobs last begin?
UNWIND $p.jobs AS job
CALL (job) {
  MATCH (:Job {id: job})<-[:RUN_OF]-(r:Run) WHERE r._last IS NOT NULL
  RETURN r ORDER BY r._last DESC, r.id LIMIT 1
}
RETURN collect([job, r.id])
