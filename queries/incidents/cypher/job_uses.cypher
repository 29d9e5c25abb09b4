// Which jobs are this one and those under it, and which datasets do they read and write today?
MATCH (:Job {id: $p.job})<-[:CHILD_OF*0..8]-(j)
WITH collect(DISTINCT j) AS jobs
RETURN [
  [j IN jobs | j.id],
  COLLECT { UNWIND jobs AS j MATCH (j)-[:READS {current: true}]->(d) RETURN DISTINCT d.id },
  COLLECT { UNWIND jobs AS j MATCH (j)-[:WRITES {current: true}]->(d) RETURN DISTINCT d.id }
]
