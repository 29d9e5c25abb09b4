// Which jobs have ever read, written or drawn on these datasets, and which declarations, and runs before a time, have they?
WITH COLLECT {
  MATCH (d:Dataset)<-[:READS|WRITES]-(j) WHERE d.id IN $p.datasets RETURN j.id AS job
  UNION
  MATCH (d:Dataset)-[e:FEEDS]->(target) WHERE d.id IN $p.datasets
  RETURN coalesce(e.job, 'f' + substring(target.id, 1)) AS job
} AS jobs
RETURN [jobs, COLLECT {
  UNWIND jobs AS job
  MATCH (r:Run) WHERE r._job = job AND r._last < $p.before RETURN r.id AS run
  UNION ALL
  MATCH (r:Declaration) WHERE r._job IN jobs RETURN r.id AS run
}]
