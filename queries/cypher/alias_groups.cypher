// By which names is each of these tables known?
// Early in a first load Neo4j still takes the index for empty, and without the hint would scan it for each id.
UNWIND $p.ids AS id
MATCH (start:Dataset {id: id})-[:SAME_AS*1.. {current: true}]->(d) USING INDEX SEEK start:Dataset(id)
WITH DISTINCT id, d
WITH id, collect(d.id) AS names
RETURN collect([id, names])
