// Which runs has each of these jobs under each of these parent runs?
UNWIND $p.groups AS group
WITH group[0] AS parent, collect(group[1]) AS jobs
MATCH (above:Run {id: parent})<-[:CHILD_OF]-(r)-[:RUN_OF]->(j) USING INDEX SEEK above:Run(id)
WHERE j.id IN jobs
RETURN collect([j.id, r.id])
