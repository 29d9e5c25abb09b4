// Which job made each of these commits? Each is given by its dataset, version and time.
MATCH (d:Dataset)<-[:COMMIT_OF]-(c)<-[:COMMITTED]-()-[:RUN_OF]->(j)
WHERE d.id IN $p.datasets AND [c.version, c._at] IN $p.commits
RETURN collect([c._at, j.id])
