// What does the graph hold? Each node with its outgoing edges, in the order of the id index.
MATCH (n:<label>) WHERE n.id IS NOT NULL
WITH n ORDER BY n.id
RETURN n.id, n {.*, _state: null, id: null}, [(n)-[e]->(m) | [type(e), m.id, properties(e)]]
