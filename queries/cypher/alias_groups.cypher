// By which names is each of these tables known?
UNWIND $p.ids AS id
MATCH (start:Dataset {id: id})-[:SAME_AS*1.. {current: true}]->(d) USING INDEX SEEK start:Dataset(id)
WITH DISTINCT id, d
WITH id, collect(d.id) AS names
RETURN collect([id, names])
