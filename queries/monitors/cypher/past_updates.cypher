// Which runs and commits last updated each of these tables before a time? A table is a list of its names.
UNWIND $p.tables AS table
CALL (table) {
  UNWIND table[0] AS name
  MATCH (d:Dataset {id: name})
  CALL (d, table) {
    // A file of a dated series has a run or two, which are quicker to reach from the file.
    WITH d WHERE COUNT { (d)<-[:WROTE]-() } <= $p.most
    MATCH (d)<-[:WROTE]-(n) RETURN n, n._succeeded AS at
  UNION ALL
    MATCH (d)<-[e:WRITES]-(j) WHERE e._from_sql OR COUNT { (d)<-[:WROTE]-() } > $p.most
    CALL (d, e, j, table) {
      MATCH (n:Run) WHERE n._job = j.id AND n._last >= 0 AND n._succeeded < table[1] AND (e._from_sql OR (n)-[:WROTE]->(d))
      RETURN n ORDER BY n._job DESC, n._last DESC LIMIT $p.most
    }
    RETURN n, n._succeeded AS at
  UNION ALL
    MATCH (n:Commit) WHERE n._dataset = d.id AND n._at < table[1]
    RETURN n, n._at AS at ORDER BY n._dataset DESC, n._at DESC LIMIT $p.most
  }
  WITH n, at WHERE at < table[1]
  RETURN n.id AS id ORDER BY at DESC LIMIT $p.most
}
RETURN collect(DISTINCT id)
