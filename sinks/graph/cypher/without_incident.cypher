// Which alerts, stored by the first release, have no incident yet? Oldest first.
MATCH (a:Alert) WHERE a.at IS NOT NULL AND a.incident IS NULL
WITH a ORDER BY a.at LIMIT $p.limit
RETURN collect(a.json)
