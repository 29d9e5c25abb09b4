// Which runs have these jobs had since a time?
UNWIND $p.jobs AS job
MATCH (:Job {id: job})<-[:RUN_OF]-(r) WHERE r._last >= $p.since
RETURN collect(r.id)
