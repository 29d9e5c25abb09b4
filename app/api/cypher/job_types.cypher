// Of which type is each of these jobs?
UNWIND $p.jobs AS id
MATCH (j:Job {id: id})
RETURN collect([id, j.type])
