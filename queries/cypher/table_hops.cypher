// What do these datasets feed, or come from, and which jobs use them? Also for those a few steps further on.
// Only end nodes are returned, so Neo4j walks breadth first and never lists paths.
UNWIND $p.ids AS id
MATCH (start:Dataset {id: id})<left>[:FEEDS|SAME_AS*0..<ahead> <only>]<right>(d) USING INDEX SEEK start:Dataset(id)
WITH DISTINCT d
RETURN collect([
  d.id,
  [(d)<left>[e:FEEDS|SAME_AS <only>]<right>(far) | [far.id, e:SAME_AS, coalesce(e.job, ''), e.current]],
  [(d)<-[e:<use> <only>]-(j) | [j.id, e.current, j._settled]]
])
