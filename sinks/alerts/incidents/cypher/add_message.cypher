// Note the Slack message that a route has posted for an incident.
MATCH (i:Incident {id: $p.id})
SET i._messages = coalesce(i._messages, []) + $p.message
