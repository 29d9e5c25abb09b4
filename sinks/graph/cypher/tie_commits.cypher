// Give each of these commits its one run, or none.
UNWIND $rows AS row
MATCH (c:Commit {id: row.commit})
CALL (c, row) {
  MATCH (other)-[e:COMMITTED]->(c) WHERE row.run IS NULL OR other.id <> row.run
  DELETE e
}
MATCH (r:Run {id: row.run})
MERGE (r)-[e:COMMITTED]->(c)
SET e.method = row.method
