// Which runs of these jobs, or of those under them, began, or succeeded, between two times?
MATCH (asked:Job)<-[:CHILD_OF*0..<depth>]-(j) WHERE asked.id IN $p.jobs AND j._settled > $p.after
CALL (j) { MATCH (r:Run) WHERE r._job = j.id AND r._last > $p.after RETURN r }
WITH r WHERE $p.after < r.<moment> <= $p.until
WITH DISTINCT r LIMIT 1000
RETURN collect(r.id)
