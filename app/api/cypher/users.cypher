// What else is each of these datasets called, and which jobs read or write it today?
UNWIND $p.ids AS id
MATCH (start:Dataset {id: id})-[:SAME_AS*0.. {current: true}]->(d) USING INDEX SEEK start:Dataset(id)
WITH DISTINCT id, d
OPTIONAL MATCH (d)<-[:READS|WRITES {current: true}]-(j)
WITH id, collect(DISTINCT d.id) AS names, collect(DISTINCT j.id) AS jobs
RETURN collect([id, names, jobs])
