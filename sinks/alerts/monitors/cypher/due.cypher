// Which tables are past their deadlines? While history loads, one that was past it on arrival may get more updates.
MATCH (m:Monitor) WHERE m._due <= $p.now AND (m._due <= $p.history_until OR m._received_at < m._due)
WITH m ORDER BY m._due LIMIT $p.limit
RETURN collect(m.id)
