// What is known of this job, and what may it and its children have read and written?
MATCH (j:Job {id: $p.id})
RETURN j {
  .namespace, .name, .owners, .tags, .description, .integration, .source_url, .sql, .retired,
  // It is needed only to say that the job was not yet known.
  first_seen: CASE WHEN NOT EXISTS { MATCH (r:Run) WHERE r._job = j.id AND r._last >= 0 AND r._first < $p.before }
    THEN head(COLLECT { MATCH (j)<-[:RUN_OF]-(r) RETURN r._first / 1000 ORDER BY r._first LIMIT 1 }) END,
  uses: COLLECT {
    MATCH (j)<-[:CHILD_OF*0..5]-(user)-[e:READS|WRITES]->(d) WHERE e.current OR NOT $p.is_now
    RETURN [user.id, d.id, e.current, e:READS]
  },
  exposures: COLLECT { MATCH (j)<-[:DEPENDS_ON]-(e:Exposure) RETURN DISTINCT e {.name, .type, .url} },
  parents: [(j)-[:CHILD_OF]->(p) | p {.namespace, .name}],
  children: COLLECT { MATCH (j)<-[:CHILD_OF]-(c) RETURN c {.namespace, .name} ORDER BY c.name }
}
