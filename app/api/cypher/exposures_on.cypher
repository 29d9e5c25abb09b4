// Which exposures depend on each of these datasets and jobs?
CALL () {
  UNWIND $p.datasets AS id MATCH (:Dataset {id: id})<-[:DEPENDS_ON]-(e:Exposure) RETURN id, e
UNION ALL
  UNWIND $p.jobs AS id MATCH (:Job {id: id})<-[:DEPENDS_ON]-(e:Exposure) RETURN id, e
}
WITH id, collect(DISTINCT e {.name, .type, .url}) AS exposures
RETURN collect([id, exposures])
