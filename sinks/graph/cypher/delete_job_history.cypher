// Delete a job's FEEDS and AFFECTS edges, the exposures that are its alone, and what has moved out of its state.
CALL () {
  MATCH (:Job {id: $p.job})<-[:DEPENDS_ON]-(e) WHERE COUNT { (e)-[:DEPENDS_ON]->() } = 1
  DETACH DELETE e
}
CALL () {
  MATCH (:Job {id: $p.job})-[:WRITES]->()<-[:COLUMN_OF*0..1]-()<-[e:FEEDS|AFFECTS {job: $p.job}]-()
  DELETE e
}
MATCH (n:Use|PastLineage) WHERE n._job = $p.job
DELETE n
