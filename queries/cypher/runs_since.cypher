// Which runs have these jobs had since a time?
UNWIND $p.jobs AS job
CALL (job) { MATCH (r:Run) WHERE r._job = job AND r._last >= $p.since RETURN r }
RETURN collect(r.id)
