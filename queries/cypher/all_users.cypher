// Which jobs have ever read or written these datasets, or may mean them in their SQL, which views are on them, and does
// an exposure depend on them?
UNWIND $p.ids AS id
MATCH (d:Dataset {id: id})
RETURN collect([id,
  COLLECT {
    MATCH (d)<-[:READS|WRITES]-(j) WHERE j._statement IS NULL RETURN j.id AS job
    UNION
    MATCH (name:TableName)-[:NAMED_BY]->(j) WHERE name.id IN $p.names[id] RETURN j.id AS job
  },
  [(d)-[e:FEEDS {current: true}]->(view) WHERE e.job IS NULL | view.id],
  EXISTS { (d)<-[:DEPENDS_ON]-() }
])
