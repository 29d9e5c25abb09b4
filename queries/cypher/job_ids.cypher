// Which jobs are there?
MATCH (j:Job) RETURN collect(j.id)
