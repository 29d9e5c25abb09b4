// Change some properties of edges. Edges between the same two nodes differ in their job or their name.
UNWIND $p.rows AS row
// With both ends found first, Neo4j starts from the one that has fewer edges.
CALL (row) { MATCH (a:<source> {id: row[0]}) MATCH (b:<target> {id: row[1]}) RETURN a, b }
MATCH (a)-[e:<type>]->(b)
WHERE coalesce(e.job, e.name, '') = row[2]
SET e += row[3]
RETURN count(*)
