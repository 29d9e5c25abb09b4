// Whose are these jobs, and where is their code? A statement job is left out, since its parent stands for it.
UNWIND $p.jobs AS job
MATCH (j:Job {id: job}) WHERE j._statement IS NULL
WITH j ORDER BY j.namespace, j.name
RETURN collect([j.id, j.namespace, j.name, j.owners, j.source_url, j.type, coalesce(j.description, '')])
