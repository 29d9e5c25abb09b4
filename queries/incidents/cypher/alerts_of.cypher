// Which alerts do these incidents have?
UNWIND $p.incidents AS incident
MATCH (a:Alert {incident: incident})
WITH a ORDER BY a.at, a.id
RETURN collect(a.json)
