// Which format is the graph stored in, and is a migration under way?
MATCH (w:Wakeline {id: 'graph'}) RETURN [w.format, w.migrating]
