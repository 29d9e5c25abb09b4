// How many results had this check given before a time, and which are in this part of them, the latest first?
MATCH (d:Dataset)<-[:COLUMN_OF*0..1]-(subject)<-[e:CHECKED {name: $p.check}]-(r)-[:RUN_OF]->(j)
WHERE d.id IN $p.names AND r._last < $p.before AND CASE WHEN subject:Column THEN subject.name ELSE '' END = $p.column
WITH e, r, j ORDER BY r._last DESC, r.id
RETURN {
  total: count(e),
  items: collect({status: e.status, at: r._last / 1000, job: j {.namespace, .name}})[$p.offset..$p.end]
}
