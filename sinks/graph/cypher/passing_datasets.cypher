// Which datasets were dropped before a time, or are plain files? Leave out those that have another name, an exposure,
// or an alert since that time or in an open incident.
MATCH (d:Dataset)
WHERE CASE WHEN d.dropped THEN d.dropped_at < datetime({epochMillis: $p.before / 1000})
           ELSE d._table IS NULL AND coalesce(d.storage, '') <> 'delta' END
  AND NOT EXISTS { (d)-[:SAME_AS|DEPENDS_ON]-() }
  AND NOT EXISTS {
    MATCH (a:Alert {_dataset: d.id})
    WHERE a.at >= datetime({epochMillis: $p.before / 1000})
      OR EXISTS { MATCH (i:Incident {id: a.incident}) WHERE i.status <> 'resolved' }
  }
RETURN collect([d.id, d.namespace, d.name, d.dropped])
