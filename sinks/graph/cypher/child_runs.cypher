// Which children of these runs belong to these jobs, or have no end of their own?
UNWIND $rows AS row
MATCH (:Run {id: row.parent})<-[:CHILD_OF]-(r:Run)
WHERE row.open AND (r._ended IS NULL OR r.ended_by IS NOT NULL)
   OR EXISTS { (r)-[:RUN_OF]->(j) WHERE j.id IN row.jobs }
RETURN collect(r.id)
