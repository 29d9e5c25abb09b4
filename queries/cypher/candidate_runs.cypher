// Which of each job's runs could decide its lineage just before a time? domain/current_lineage.py ranks them.
UNWIND $p.jobs AS job
// The latest success, overall and for each output, with its siblings.
CALL (job) {
  MATCH (j:Job {id: job})<-[:RUN_OF]-(r:Run)
  WHERE r._succeeded < $p.before AND NOT r.id IN $p.without
  UNWIND [null] + [
    (r)-[w:WROTE]->(d) WHERE NOT d.id IN coalesce(r._unwritten, []) | [d.id, coalesce(w.lifecycle, '') = 'DROP']
  ] AS output
  WITH j, output, max([r._last, r.run_id, r.id])[2] AS winner
  WITH DISTINCT j, winner
  MATCH (r:Run {id: winner})
  UNWIND [winner] + [(r)-[:CHILD_OF]->()<-[:CHILD_OF]-(sibling) WHERE (sibling)-[:RUN_OF]->(j) | sibling.id] AS run
  RETURN collect(DISTINCT run) AS winners
}
// Without a success, the runs that had not ended; and the successes of the period asked for.
CALL (job, winners) {
  MATCH (:Job {id: job})<-[:RUN_OF]-(r:Run)
  WHERE r._succeeded IS NOT NULL AND r._last >= $p.since
     OR winners = [] AND coalesce(r._first, 0) < $p.before AND coalesce(r._ended, $p.before) >= $p.before
  RETURN collect(r.id) AS others
}
CALL (job) {
  MATCH (d:Declaration {_job: job})
  RETURN collect(d.id) AS declared
}
RETURN collect([job, winners + others + declared])
