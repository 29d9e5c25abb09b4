// For each of these runs, tables and times: which commit is the last before then, and which the first from then on?
UNWIND $p.asked AS asked
WITH [
  asked,
  head(COLLECT {
    MATCH (c:Commit) WHERE c._dataset = asked[1] AND c._at < asked[2]
    RETURN c {.table_id, .version, ._at, ._read_at}
    ORDER BY c._dataset DESC, c._at DESC, c.version DESC, c.table_id DESC LIMIT 1
  }),
  head(COLLECT {
    MATCH (c:Commit) WHERE c._dataset = asked[1] AND c._at >= asked[2]
    RETURN c {.table_id, .version, ._at, ._read_at} ORDER BY c._dataset, c._at, c.version, c.table_id LIMIT 1
  })
] AS found
RETURN collect(found)
