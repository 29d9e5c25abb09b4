// Delete some of the edges of one kind of node or, once there are none, some of the nodes, saving their states if asked.
CALL () {
  MATCH (:<label>)-[e]->() WITH e LIMIT 20000
  DELETE e
  RETURN count(*) AS edges
}
CALL (edges) {
  MATCH (n:<label>) WHERE edges = 0 WITH n LIMIT 5000
  CALL (n) {
    WITH n WHERE $p.save
    MERGE (saved:Saved {id: n.id}) ON CREATE SET saved._state = n._state
  }
  DETACH DELETE n
  RETURN count(*) AS nodes
}
RETURN edges + nodes
