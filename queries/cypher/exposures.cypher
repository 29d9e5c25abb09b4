// Which exposures depend on these datasets or these jobs, and on which of the jobs?
CALL () {
  UNWIND $p.datasets AS dataset
  MATCH (d:Dataset {id: dataset})<-[:DEPENDS_ON]-(e:Exposure) USING INDEX SEEK d:Dataset(id) RETURN e, null AS job
UNION
  UNWIND $p.jobs AS id
  MATCH (j:Job {id: id})<-[:DEPENDS_ON]-(e:Exposure) USING INDEX SEEK j:Job(id) RETURN e, j.name AS job
}
WITH e, job ORDER BY job
WITH e, collect(job) AS jobs ORDER BY e.name, e.id
RETURN collect([e.name, e.type, e.url, coalesce(e.owners, []), jobs])
