// What are these datasets like, and, if `dated`, when were they first and last used?
UNWIND $ids AS id
MATCH (d:Dataset {id: id})
RETURN collect(d {
  .id, .namespace, .name, .tags, .description, .dropped, .type,
  columns: COLLECT {
    MATCH (d)<-[:COLUMN_OF]-(c {dropped: false}) RETURN [c.name, c.declared_type, c.tags] ORDER BY c.position, c.name
  },
  times: head(COLLECT {
    WITH d WHERE $dated
    MATCH (d)<-[e:READ|WROTE|COMMIT_OF]-(r)
    RETURN {
      first: min(coalesce(r._first, r._at)), last: max(coalesce(r._last, r._at)),
      written: max(CASE WHEN e:WROTE AND r._succeeded IS NOT NULL THEN [r._last, r.id] END)
    }
  })
})
