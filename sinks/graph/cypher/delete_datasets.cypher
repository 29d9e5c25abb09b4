// Delete datasets with their columns, commits, alerts and monitors, the exposures and incidents that are theirs alone,
// and the lineage definitions that name them.
CALL () {
  MATCH (d:Dataset)<-[:COLUMN_OF|COMMIT_OF*0..1]-(n) WHERE d.id IN $p.datasets RETURN n
UNION
  MATCH (d:Dataset)<-[:DEPENDS_ON]-(n) WHERE d.id IN $p.datasets
    AND NOT EXISTS { (n)-[:DEPENDS_ON]->(other) WHERE NOT other.id IN $p.datasets }
  RETURN n
UNION
  MATCH (n:Alert) WHERE n._dataset IN $p.datasets RETURN n
UNION
  MATCH (n:Monitor) WHERE n.id IN $p.datasets RETURN n
UNION
  MATCH (a:Alert) WHERE a._dataset IN $p.datasets
  MATCH (n:Incident {id: a.incident})
  WHERE (n._announced IS NULL OR n.status = 'resolved')  // the routes must hear of its end
    AND NOT EXISTS { MATCH (other:Alert {incident: n.id}) WHERE NOT other._dataset IN $p.datasets }
  RETURN n
UNION
  MATCH (n:Definition) WHERE n.id IN $p.definitions RETURN n
}
WITH collect(n) AS nodes
UNWIND nodes AS n
DETACH DELETE n
