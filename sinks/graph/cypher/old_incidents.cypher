// Which incidents were resolved before a time, and have nothing left to announce? One whose table is still dropped
// stays, or the drop would be reported again.
MATCH (i:Incident {status: 'resolved'})
WHERE i.resolved_at < datetime({epochMillis: $p.before / 1000}) AND i._review_at IS NULL
  AND NOT EXISTS { MATCH (a:Alert {incident: i.id}) MATCH (:Dataset {id: a._dataset, dropped: true}) }
RETURN collect(i.id)
