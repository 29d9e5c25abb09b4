// What is this incident's state, or which incident was it merged into?
MATCH (i:Incident {id: $p.id})
RETURN [i._state, i.merged_into]
