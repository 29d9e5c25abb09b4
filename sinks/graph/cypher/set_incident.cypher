// Give an alert of the first release its incident.
MATCH (a:Alert {id: $p.id})
SET a.incident = $p.incident
