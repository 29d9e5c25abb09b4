// What have the routes heard of this incident?
MATCH (i:Incident {id: $p.id})
RETURN i._announced
