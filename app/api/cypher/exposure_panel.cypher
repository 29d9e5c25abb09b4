// Who owns this exposure, which charts has it, and which datasets do it and those read?
MATCH (e:Exposure {name: $p.name}) WHERE coalesce(e.url, '') = $p.url
WITH collect(e) AS found
WITH found, found[0] AS first
RETURN first {
  .name, .type, .url, .owners,
  charts: COLLECT {
    UNWIND found AS e MATCH (e)-[:DEPENDS_ON]->(j:Job {retired: false})
    WITH DISTINCT j RETURN j {.namespace, .name} ORDER BY j.name
  },
  reads: COLLECT {
    UNWIND found AS e MATCH (e)-[:DEPENDS_ON]->()-[:READS*0..1 {current: true}]->(d:Dataset)
    WITH DISTINCT d RETURN d {.namespace, .name} ORDER BY d.name
  }
}
