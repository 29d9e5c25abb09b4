// Which of these edges does the graph have, and with which properties?
UNWIND $p.rows AS row
// With both ends found first, Neo4j starts from the one that has fewer edges.
CALL (row) { MATCH (a:<source> {id: row[0]}) MATCH (b:<target> {id: row[1]}) RETURN a, b }
MATCH (a)-[e:<type>]->(b)
WHERE coalesce(e.job, '') = row[2]
RETURN collect([row[0], row[1], row[2], properties(e)])
