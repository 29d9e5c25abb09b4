// Have the alerts changed?
OPTIONAL MATCH (w:Wakeline {id: 'alerts'})
RETURN [w.stored, COUNT { (:Alert) }]
