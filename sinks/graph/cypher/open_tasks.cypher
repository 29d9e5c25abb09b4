// Which children of these runs have no end of their own?
UNWIND $p.parents AS parent
MATCH (above:Run {id: parent})<-[:CHILD_OF]-(r) USING INDEX SEEK above:Run(id)
WHERE r._ended IS NULL OR r.ended_by IS NOT NULL
RETURN collect(r.id)
