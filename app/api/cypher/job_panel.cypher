// What is known of this job, what may it and its children have read and written, and which were its last runs by a time?
MATCH (j:Job {id: $p.id})
CALL (j) {
  MATCH (j)<-[:RUN_OF]-(r) WHERE r._first IS NOT NULL
  WITH r ORDER BY r._last DESC, r.id
  RETURN min(r._first) / 1000 AS first_seen, collect(r._ended / 1000)[..200] AS ends,
    collect(CASE WHEN r._first < $p.before THEN r.id END)[..10] AS latest
}
RETURN j {
  .namespace, .name, .owners, .tags, .description, .integration, .source_url, .sql, .retired,
  first_seen: first_seen, ends: ends, latest: latest,
  uses: COLLECT {
    MATCH (j)<-[:CHILD_OF*0..5]-(user)-[e:READS|WRITES]->(d) WHERE e.current OR NOT $p.is_now
    RETURN [user.id, d.id, e.current, e:READS]
  },
  exposures: COLLECT { MATCH (j)<-[:DEPENDS_ON]-(e:Exposure) RETURN DISTINCT e {.name, .type, .url} },
  parents: [(j)-[:CHILD_OF]->(p) | p {.namespace, .name}],
  children: COLLECT { MATCH (j)<-[:CHILD_OF]-(c) RETURN c {.namespace, .name} ORDER BY c.name }
}
