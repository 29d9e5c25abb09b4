// Which alerts about the rows of these datasets are there in a period, and which have an incident that is still open?
MATCH (a:Alert) WHERE a._dataset IN $p.datasets AND a.kind IN ['volume', 'quality', 'integrity']
  AND $p.since <= a.at <= $p.until
OPTIONAL MATCH (i:Incident {id: a.incident}) WHERE i.resolved_at IS NULL OR i.resolved_at > $p.until
WITH a, i ORDER BY a.at DESC LIMIT 100
RETURN collect([a.json, i.id])
