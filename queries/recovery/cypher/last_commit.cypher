// Which commit last made this version of a table, under any of its names? With no version: which last changed it by a time?
UNWIND $p.names AS name
CALL (name) {
  MATCH (c:Commit) WHERE c._dataset = name AND c._at <= $p.at AND coalesce(c.version = $p.version, c.data_changed)
  RETURN c ORDER BY c._dataset DESC, c._at DESC, c.version DESC LIMIT 1
}
RETURN c.id ORDER BY c._at DESC LIMIT 1
