// Which commit made this version of a table, under any of its names? With no version: which commit or run last wrote it
// by a time?
RETURN coalesce(
  head(COLLECT {
    UNWIND $p.names AS name
    MATCH (c:Commit) WHERE c._dataset = name AND c._at <= $p.at AND coalesce(c.version = $p.version, c.data_changed)
    RETURN [c._at, c.id] ORDER BY c._at DESC, c.version DESC LIMIT 1
  }),
  head(COLLECT {
    UNWIND $p.names AS name
    MATCH (c:Commit) WHERE c._dataset = name AND c._at > $p.at AND c.version = $p.version
    RETURN [c._at, c.id] ORDER BY c._at LIMIT 1
  }),
  head(COLLECT {
    MATCH (d:Dataset)<-[:WROTE]-(r) WHERE $p.version IS NULL AND d.id IN $p.names AND r._succeeded <= $p.at
    RETURN [r._succeeded, null] ORDER BY r._succeeded DESC LIMIT 1
  })
)
