// Which runs under these have failed?
UNWIND $p.runs AS run
MATCH (above:Run {id: run})<-[:CHILD_OF*1..8]-(r:Run {state: 'FAIL'}) USING INDEX SEEK above:Run(id)
RETURN collect(DISTINCT r.id)
