// Which of these datasets, or of all, were dropped before a time or are plain files? Leave out those that have another
// name, an exposure, an alert since that time or in an open incident, or lineage through a job that never listed them.
MATCH (d:Dataset) WHERE <which>
  AND CASE WHEN d.dropped THEN d.dropped_at < datetime({epochMillis: $p.before / 1000})
           ELSE d._table IS NULL AND coalesce(d.storage, '') <> 'delta' END
  AND NOT EXISTS { (d)-[:SAME_AS|DEPENDS_ON]-() }
  AND NOT EXISTS { (d)-[e:FEEDS]->() WHERE e.job IS NOT NULL AND NOT (d)<-[:READS]-({id: e.job}) }
  AND NOT EXISTS {
    MATCH (a:Alert {_dataset: d.id})
    WHERE a.at >= datetime({epochMillis: $p.before / 1000})
      OR EXISTS { MATCH (i:Incident {id: a.incident}) WHERE i.status <> 'resolved' }
  }
RETURN collect([d.id, d.namespace, d.name, d.dropped])
