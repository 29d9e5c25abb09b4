// Which tags have these datasets and their columns been given? With no datasets, which tags are there?
CALL () {
  MATCH (c:Column) WHERE c.tags IS NOT NULL RETURN c._dataset AS id, c.tags AS tags
UNION ALL
  MATCH (d:Dataset) WHERE size(d.tags) > 0 RETURN d.id AS id, d.tags AS tags
UNION ALL
  MATCH (said:Decision {kind: 'tag'})
  MATCH (d:Dataset {namespace: said.namespace, name: said.name})
  RETURN d.id AS id, [said.tag] AS tags
}
WITH tags WHERE $p.datasets IS NULL OR id IN $p.datasets
UNWIND tags AS tag
RETURN collect(DISTINCT tag)
