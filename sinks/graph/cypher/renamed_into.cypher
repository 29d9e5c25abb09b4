// Which datasets were renamed to one of these?
MATCH (d:Dataset)<-[:RENAMED_TO]-(old) WHERE d.id IN $p.datasets RETURN collect(DISTINCT old.id)
