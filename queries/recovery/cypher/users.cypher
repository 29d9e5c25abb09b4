// Which jobs read or write these datasets today, and has each ever reported a run? A statement counts as its task.
UNWIND $p.datasets AS name
MATCH (d:Dataset {id: name})<-[e:READS|WRITES {current: true}]-(own:Job)
WITH d, e, coalesce(head([(own)-[:CHILD_OF]->(task) WHERE own._statement | task]), own) AS j
RETURN collect(DISTINCT [
  d.id, type(e), j.id, j.type, EXISTS { (j)<-[:RUN_OF]-() }, EXISTS { (j)-[:WRITES {current: true}]->() }
])
