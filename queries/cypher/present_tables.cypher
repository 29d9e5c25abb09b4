// Which datasets exist, or which of these, with their owners or else their writers', and their present columns?
MATCH (d:Dataset {dropped: false})
WHERE ($p.ids IS NULL OR d.id IN $p.ids) AND ($p.namespaces IS NULL OR d.namespace IN $p.namespaces)
RETURN collect([d.id, d.namespace, d.name,
  CASE WHEN d.owners <> [] THEN d.owners ELSE COLLECT {
    MATCH (d)<-[:WRITES {current: true}]-(j) UNWIND j.owners AS owner RETURN DISTINCT owner ORDER BY owner
  } END,
  COLLECT { MATCH (d)<-[:COLUMN_OF]-(c) WHERE c.position IS NOT NULL RETURN c.name ORDER BY c.position }
])
