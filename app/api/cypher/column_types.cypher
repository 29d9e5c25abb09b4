// Which columns do these datasets have, and of what types?
UNWIND $p.ids AS id
MATCH (d:Dataset {id: id})<-[:COLUMN_OF]-(c) USING INDEX SEEK d:Dataset(id)
RETURN collect([id, c.name, c.declared_type])
