// Which incidents are to be looked at by now? Have the monitors work waiting?
RETURN [
  COLLECT { MATCH (i:Incident) WHERE i._review_at <= $p.now RETURN i.id ORDER BY i._review_at },
  EXISTS { (:Outbox) }
]
