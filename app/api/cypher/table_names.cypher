// By which names is each of these tables known? The one to show comes first: a present spelling, and not a path.
UNWIND $p.ids AS id
MATCH (asked:Dataset {id: id})
RETURN collect([id, COLLECT {
  MATCH (asked)-[:SAME_AS*0.. {current: true}]->(d)
  WITH DISTINCT d
  RETURN [d.namespace, d.name] ORDER BY d._successor IS NOT NULL, d.name CONTAINS '/', d.name, d.namespace
}])
