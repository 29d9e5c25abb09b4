// How did each of these jobs last run, and has it succeeded since a time?
UNWIND $p.jobs AS id
MATCH (j:Job {id: id})
CALL (j) { MATCH (j)<-[:RUN_OF]-(r) WHERE r._first IS NOT NULL RETURN r ORDER BY r._first DESC, r.id LIMIT 1 }
RETURN collect(r {
  .run_id, .state, .error, .log_url, job: j {.namespace, .name},
  started_at: r.started_at.epochMillis, ended_at: r.ended_at.epochMillis,
  mended: NOT id IN $p.awaited AND EXISTS { (j)<-[:RUN_OF]-(good {state: 'COMPLETE'}) WHERE good._first > $p.since }
})
