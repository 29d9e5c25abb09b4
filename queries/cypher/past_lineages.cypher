// Which lineages have moved out of this use of a dataset?
MATCH (n:PastLineage {_use: $p.use}) RETURN collect(n.id)
