// Which datasets have one of these as the last part of their name, and under which root jobs do events name each?
// The roots are wanted only where several datasets have the same last part.
UNWIND $p.names AS name
MATCH (d:Dataset {_table: name})
WITH name, collect(d) AS found
UNWIND found AS d
RETURN collect([name, d.id, d.namespace, d.name, COLLECT {
  MATCH (d)<-[e:READS|WRITES]-(j) WHERE size(found) > 1 AND e._from_sql IS NULL AND j.root_name IS NOT NULL
  RETURN DISTINCT [j.root_namespace, j.root_name]
}, d._unlisted IS NOT NULL])
