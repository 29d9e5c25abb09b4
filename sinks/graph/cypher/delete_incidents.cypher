// Delete those of these incidents that are still resolved, with their alerts and the incidents merged into them.
MATCH (i:Incident {status: 'resolved'}) WHERE i.id IN $p.ids AND i._review_at IS NULL
WITH collect(i.id) AS ids
CALL (ids) {
  MATCH (a:Alert) WHERE a.incident IN ids
  DELETE a
}
MATCH (i:Incident) WHERE i.id IN ids OR i.merged_into IN ids
DELETE i
