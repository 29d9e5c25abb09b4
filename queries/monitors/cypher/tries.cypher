// How did this task's tries under one DAG run end, up to a time? The latest is first.
MATCH (:Run {id: $p.parent})<-[:CHILD_OF]-(r:Run) WHERE r._last <= $p.at AND [(r)-[:RUN_OF]->(j) | j.id] = [$p.job]
WITH r ORDER BY r._last DESC
RETURN collect(r.state)
