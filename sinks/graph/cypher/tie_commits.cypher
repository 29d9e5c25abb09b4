// Give each of these commits its one run, or none. A failed run's are marked, with when they were learnt of, for the
// search for torn writes.
UNWIND $rows AS row
MATCH (c:Commit {id: row.commit})
CALL (c, row) {
  MATCH (other)-[e:COMMITTED]->(c) WHERE row.run IS NULL OR other.id <> row.run
  DELETE e
}
OPTIONAL MATCH (r:Run {id: row.run})
SET c._failed = CASE WHEN r.state IN ['FAIL', 'ABORT'] THEN CASE WHEN c._read_at > c._at THEN c._read_at ELSE c._at END END
WITH * WHERE r IS NOT NULL
MERGE (r)-[e:COMMITTED]->(c)
SET e.method = row.method
