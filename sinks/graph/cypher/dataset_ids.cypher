// Which datasets are there?
MATCH (d:Dataset) RETURN collect(d.id)
