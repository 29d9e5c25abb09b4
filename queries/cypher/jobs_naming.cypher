// Whose SQL has a table of one of these names that its events don't tie to a dataset?
UNWIND $p.names AS name
MATCH (n:TableName {id: name})-[:NAMED_BY]->(j) USING INDEX SEEK n:TableName(id)
RETURN collect([name, j.id])
