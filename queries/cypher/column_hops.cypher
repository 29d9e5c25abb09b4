// What do these top-level columns and their fields feed, or come from, under any name of their table?
UNWIND $p.rows AS row
MATCH (start:Dataset {id: row.dataset})-[:SAME_AS*0.. <only>]->(d) USING INDEX SEEK start:Dataset(id)
WITH DISTINCT row, d
MATCH (d)<-[:COLUMN_OF]-(c)
WHERE split(toLower(c.name), '.')[0] IN row.tops
RETURN collect([row.dataset, d.id, c.name, c.id, [
  (c)<left>[e:FEEDS|AFFECTS]<right>(far) |
  [far.id, coalesce(far._dataset, far.id), CASE WHEN far:Column THEN far.name ELSE '' END, coalesce(e.job, ''), e.current]
]])
