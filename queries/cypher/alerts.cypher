// Which alerts fit these filters, the latest first?
MATCH (a:Alert)
WHERE a._stored > $stored_after AND a.severity IN $severities
  AND ($id IS NULL OR a.id = $id)
  AND ($kind IS NULL OR a.kind = $kind)
  AND ($since IS NULL OR a.at >= $since)
  AND ($owner IS NULL OR $owner IN a.owners)
  AND ($datasets IS NULL OR a._dataset IN $datasets)
  AND ($namespace IS NULL OR a.namespace = $namespace)
RETURN a._stored AS stored, a.json AS json
ORDER BY a.at DESC, a._stored DESC LIMIT $limit
