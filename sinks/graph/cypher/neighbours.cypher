// Which jobs have used each of these datasets, and which datasets does it feed now?
UNWIND $p.datasets AS id
MATCH (d:Dataset {id: id})
RETURN collect([id, [(d)<-[:READS|WRITES]-(j) | j.id], [(d)-[:FEEDS {current: true}]->(t) | [t.id, t.name]]])
