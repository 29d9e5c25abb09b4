// How many incidents fit these filters, and which are in this part of them? Open ones come first, the worst at the top.
MATCH (i:Incident) WHERE i.severity IN $p.severities
  AND ($p.status IS NULL OR i.status = $p.status OR $p.status = 'unresolved' AND i.status <> 'resolved')
  AND ($p.owner IS NULL OR $p.owner IN i.owners)
  AND ($p.since IS NULL OR i.opened_at >= $p.since) AND ($p.until IS NULL OR i.opened_at <= $p.until)
  AND EXISTS {
    MATCH (a:Alert {incident: i.id})
    WHERE ($p.names IS NULL OR a._dataset IN $p.names) AND toLower(a.name) CONTAINS $p.text AND ($p.kind IS NULL OR a.kind = $p.kind)
  }
WITH i ORDER BY i.status = 'resolved', i.muted, i.status <> 'open',
  CASE WHEN i.status = 'resolved' THEN 0 ELSE {breaking: 0, warning: 1, info: 2}[i.severity] END, i.opened_at DESC, i.id
WITH count(i) AS total, collect(i)[$p.offset..$p.end] AS part
RETURN {total: total, items: [i IN part | i {
  .id, .status, .severity, .title, .owners, .muted, opened_at: i.opened_at.epochMillis, alerts: COUNT { (:Alert {incident: i.id}) }
}]}
