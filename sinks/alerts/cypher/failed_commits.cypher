// Which failed runs, learnt of lately, changed data in Delta tables, and which tables does each one's job normally write?
MATCH (c:Commit {data_changed: true})<-[:COMMITTED]-(r)-[:RUN_OF]->(j) WHERE c._failed > $p.since
WITH r, j, collect(c {._dataset, .version, ._at}) AS commits
RETURN r {.id, .run_id, ._first, ._ended, namespace: j.namespace, name: j.name} AS run, commits,
  [(r)-[:WROTE]->(d {storage: 'delta'}) | d.id] AS declared,
  COLLECT {
    MATCH (earlier:Run) WHERE earlier._job = j.id AND earlier._last < r._last AND earlier.state = 'COMPLETE'
    WITH earlier ORDER BY earlier._job DESC, earlier._last DESC LIMIT 3
    RETURN [(earlier)-[:COMMITTED]->(made {data_changed: true}) | made._dataset]
  } AS usual
