// For each of these tables, given by its names: which commits has it had since a time, and which runs wrote it?
UNWIND $p.tables AS table
RETURN collect([
  table[0],
  COLLECT {
    UNWIND table AS name
    MATCH (c:Commit) WHERE c._dataset = name AND c._at >= $p.since
    WITH c ORDER BY c._at, c.version LIMIT $p.limit
    RETURN [c.id, head([(c)<-[:COMMITTED]-(r) | r.id])]
  },
  COLLECT {
    UNWIND table AS name
    MATCH (d:Dataset {id: name})<-[e:WRITES]-(j) USING INDEX SEEK d:Dataset(id)
    CALL (j) { MATCH (r:Run) WHERE r._job = j.id AND r._last >= $p.since RETURN r }
    WITH r, e, d WHERE e._from_sql OR (r)-[:WROTE]->(d)
    RETURN r.id ORDER BY r._last LIMIT $p.limit
  }
])
