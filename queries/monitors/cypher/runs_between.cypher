// Which runs of these jobs, or of those under them, began, or succeeded, between two times?
MATCH (asked:Job)<-[:CHILD_OF*0..<depth>]-(j) WHERE asked.id IN $p.jobs AND j._settled > $p.after
MATCH (j)<-[:RUN_OF]-(r) WHERE $p.after < r.<moment> <= $p.until
WITH DISTINCT r LIMIT 1000
RETURN collect(r.id)
