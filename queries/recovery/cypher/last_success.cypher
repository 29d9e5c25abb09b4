// When did a run last write this table, under any of its names, by a time?
MATCH (d:Dataset)<-[:WRITES]-(j) WHERE d.id IN $p.names
CALL (d, j) {
  MATCH (r:Run) WHERE r._job = j.id AND r._last >= 0 AND r._succeeded <= $p.at AND (r)-[:WROTE]->(d)
  RETURN r ORDER BY r._job DESC, r._last DESC LIMIT 1
}
RETURN max(r._succeeded)
