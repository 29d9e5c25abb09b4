// Which run made the commit of this table at this time?
MATCH (c:Commit {_dataset: $dataset, _at: $at, version: $version})<-[:COMMITTED]-(r)-[:RUN_OF]->(j)
RETURN [j.namespace, j.name, r.run_id]
