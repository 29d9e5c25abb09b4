// Which format is the graph stored in?
MATCH (w:Wakeline {id: 'graph'}) RETURN w.format
