// Whose lineage may have changed since this time?
MATCH (j:Job|Derivation) WHERE j._settled >= $p.since OR ($p.columns AND j._uses_graph)
RETURN collect(j.id)
