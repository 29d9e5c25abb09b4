// Which datasets, jobs and columns have all these words in their names? A whole name or ending comes first.
// A column may be given with its table, as `table.column` or `table column`.
CALL () {
  MATCH (n:Dataset|Job) WHERE all(word IN $p.words WHERE toLower(n.name) CONTAINS word OR toLower(n.namespace) CONTAINS word)
    AND n._statement IS NULL
  RETURN n, null AS d, CASE WHEN n:Job THEN 1 ELSE 0 END AS order
UNION ALL
  MATCH (n:Column) WHERE any(word IN $p.words WHERE toLower(n.name) CONTAINS word OR word CONTAINS '.')
  MATCH (n)-[:COLUMN_OF]->(d)
  WHERE all(word IN $p.words WHERE toLower(d.name + '.' + n.name) CONTAINS word)
    AND any(word IN $p.words WHERE NOT toLower(d.name) CONTAINS word OR toLower(n.name) CONTAINS word)
  RETURN n, d, 2 AS order
}
WITH n, d, order, toLower(n.name) AS name, true IN [n.dropped, n.retired, d.dropped] AS gone
WITH n, d, order, coalesce(gone, false) AS gone, CASE
  WHEN name = $p.text OR name ENDS WITH '.' + $p.text OR name ENDS WITH '/' + $p.text THEN order / 2
  WHEN name CONTAINS $p.text THEN 1 + order / 2
  ELSE 3
END AS distance
ORDER BY distance, order, gone, size(n.name), n.name, n.id LIMIT $p.limit
RETURN ['dataset', 'job', 'column'][order] AS kind, coalesce(d, n).namespace AS namespace, coalesce(d, n).name AS name,
  CASE WHEN d IS NOT NULL THEN n.name END AS column, gone
ORDER BY distance, order, gone, size(n.name), name, namespace
