// Which exposures depend on each of these datasets and jobs?
CALL () {
  UNWIND $p.datasets AS id MATCH (d:Dataset {id: id})<-[:DEPENDS_ON]-(e:Exposure) USING INDEX SEEK d:Dataset(id) RETURN id, e
UNION ALL
  UNWIND $p.jobs AS id MATCH (j:Job {id: id})<-[:DEPENDS_ON]-(e:Exposure) USING INDEX SEEK j:Job(id) RETURN id, e
}
WITH id, collect(DISTINCT e {.name, .type, .url}) AS exposures
RETURN collect([id, exposures])
