// How large is the graph, and which datasets are the best connected?
RETURN {
  datasets: COUNT { (:Dataset) }, columns: COUNT { (:Column) }, jobs: COUNT { (:Job) }, runs: COUNT { (:Run) },
  busiest: COLLECT {
    MATCH (d:Dataset)
    WITH d ORDER BY COUNT { (d)-[:FEEDS]-() } DESC, d.name LIMIT 12
    RETURN d {
      .namespace, .name,
      up: COUNT { MATCH (d)<-[:FEEDS {current: true}]-(far) RETURN DISTINCT far },
      down: COUNT { MATCH (d)-[:FEEDS {current: true}]->(far) RETURN DISTINCT far }
    }
  }
}
