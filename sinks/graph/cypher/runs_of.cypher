// Which runs and declarations has this job, other than these?
CALL () {
  MATCH (:Job {id: $job})<-[:RUN_OF]-(r) RETURN r
UNION ALL
  MATCH (r:Declaration {_job: $job}) RETURN r
}
WITH r WHERE NOT r.id IN $without
WITH r LIMIT $limit
RETURN collect(r.id)
