// Which of each job's runs could decide its lineage just before a time? domain/lineage/current.py ranks them.
UNWIND $p.jobs AS asked
WITH asked[0] AS job, asked[1] AS outputs
// The latest success, overall (null) and as the writer or dropper of each of these outputs, with its siblings.
CALL (job, outputs) {
  UNWIND [null] + outputs AS output
  CALL (job, output) {
    MATCH (r:Run) USING INDEX SEEK r:Run(_job, _last) WHERE r._job = job AND r._last >= 0 AND r._succeeded < $p.before AND NOT r.id IN $p.without
      AND (output IS NULL OR NOT output[0] IN coalesce(r._unwritten, []) AND output IN [
        (r)-[w:WROTE]->(d) | [d.id, coalesce(w.lifecycle, '') = 'DROP']
      ])
    RETURN r._last AS last ORDER BY r._job DESC, r._last DESC LIMIT 1
  }
  WITH DISTINCT job, last
  MATCH (r:Run) USING INDEX SEEK r:Run(_job, _last) WHERE r._job = job AND r._last = last
  UNWIND [r.id] + [(r)-[:CHILD_OF]->()<-[:CHILD_OF]-(sibling) WHERE (sibling)-[:RUN_OF]->({id: job}) | sibling.id] AS run
  RETURN collect(DISTINCT run) AS winners
}
// Without a success, the runs that had not ended; and the successes of the period asked for.
CALL (job, winners) {
  MATCH (r:Run) USING INDEX SEEK r:Run(_job, _last) WHERE r._job = job AND r._last >= $p.since AND r._succeeded IS NOT NULL
  RETURN r.id AS other
UNION
  WITH job, winners WHERE winners = []
  MATCH (:Job {id: job})<-[:RUN_OF]-(r:Run) WHERE coalesce(r._first, 0) < $p.before AND coalesce(r._ended, $p.before) >= $p.before
  RETURN r.id AS other
UNION
  UNWIND winners AS other RETURN other
UNION
  MATCH (d:Declaration {_job: job}) RETURN d.id AS other
}
WITH job, collect(other) AS runs
RETURN collect([job, runs])
