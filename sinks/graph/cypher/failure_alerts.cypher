// What is the JSON of those of these alerts that are about a failed run?
MATCH (a:Alert) WHERE a.id IN $p.ids AND a.kind = 'failure'
RETURN collect(a.json)
