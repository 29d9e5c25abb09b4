// What is known of this dataset, under any of its names? Its quality results are those before a time.
CALL () {
  MATCH (d:Dataset)<-[:COLUMN_OF*0..1]-(subject)<-[e:CHECKED]-(r) WHERE d.id IN $p.names AND r._last < $p.before
  WITH CASE WHEN subject:Column THEN subject.name END AS column, e, r ORDER BY r._last DESC
  WITH column, e.name AS name, collect(e.status)[..12] AS statuses, count(e) AS results, head(collect(r)) AS r
  MATCH (r)-[:RUN_OF]->(j)
  WITH column, name, statuses, results, r, j ORDER BY statuses[0] <> 'fail', column, name
  RETURN collect({
    name: name, column: column, statuses: statuses, results: results, at: r._last / 1000, job: j {.namespace, .name}
  }) AS checks
}
CALL () {
  MATCH (d:Dataset)<-[:READ|WROTE|COMMIT_OF]-(r) WHERE d.id IN $p.names
  WITH DISTINCT r ORDER BY coalesce(r._ended, r._at, 0) DESC
  RETURN min(coalesce(r._first, r._at)) / 1000 AS first_seen, collect(coalesce(r._ended, r._at) / 1000)[..200] AS ends
}
MATCH (d:Dataset {id: $p.id})
WITH *, [d] + COLLECT { MATCH (same:Dataset) WHERE same.id IN $p.names RETURN same ORDER BY same.id } AS named
RETURN d {
  owners: [n IN named WHERE size(n.owners) > 0 | n.owners][0],
  tags: COLLECT { UNWIND named AS n UNWIND n.tags AS tag RETURN DISTINCT tag },
  description: [n IN named WHERE n.description IS NOT NULL | n.description][0],
  storage: [n IN named WHERE n.storage IS NOT NULL | n.storage][0],
  .namespace, .name, .dropped, checks: checks, first_seen: first_seen, ends: ends,
  writer_owners: COLLECT {
    MATCH (same:Dataset)<-[:WRITES {current: true}]-(j) WHERE same.id IN $p.names
    UNWIND j.owners AS owner
    RETURN DISTINCT owner ORDER BY owner
  },
  columns: COLLECT {
    MATCH (same:Dataset)<-[:COLUMN_OF]-(c) WHERE same.id IN $p.names
    RETURN c {.name, .dropped, type: c.declared_type} ORDER BY c.position, c.name
  }
}
