// Give each of these datasets or jobs exactly these exposures, and delete an exposure that then depends on nothing.
UNWIND $p.rows AS row
MATCH (d:<label> {id: row[0]})
CALL (d, row) {
  UNWIND row[1] AS exposure
  MERGE (e:Exposure {id: exposure.id})
  SET e = exposure
  MERGE (e)-[:DEPENDS_ON]->(d)
}
MATCH (d)<-[edge:DEPENDS_ON]-(e:Exposure) WHERE NOT e.id IN [exposure IN row[1] | exposure.id]
DELETE edge
WITH DISTINCT e WHERE NOT EXISTS { (e)-[:DEPENDS_ON]->() }
DELETE e
