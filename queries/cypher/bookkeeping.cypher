// How far has the graph come, and how many duplicates were dropped on the way?
MATCH (w:Wakeline {id: 'graph'}) RETURN w {.*}
