// Which datasets have one of these as the last part or two of their name, and under which root jobs do events name each?
// The roots are wanted only where a name may fit several datasets.
UNWIND $p.names AS name
CALL (name) {
  MATCH (d:Dataset {_table: name}) RETURN d
UNION
  MATCH (d:Dataset {_qualified: name}) RETURN d
}
WITH name, collect(d) AS found
UNWIND found AS d
RETURN collect([name, d.id, d.namespace, d.name, COLLECT {
  MATCH (d)<-[e:READS|WRITES]-(j) WHERE (size(found) > 1 OR name CONTAINS '.') AND e._from_sql IS NULL AND j.root_name IS NOT NULL
  RETURN DISTINCT [j.root_namespace, j.root_name]
}, d._unlisted IS NOT NULL])
