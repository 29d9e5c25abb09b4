// Which job made each of these commits? Each is given by its dataset, time and version.
UNWIND $p.commits AS commit
MATCH (c:Commit {_dataset: commit[0], _at: commit[1], version: commit[2]})<-[:COMMITTED]-()-[:RUN_OF]->(j)
RETURN collect([c._at, j.id])
