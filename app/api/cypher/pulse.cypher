// Has anything changed, what needs attention, and which alerts are new?
OPTIONAL MATCH (g:Wakeline {id: 'graph'})
OPTIONAL MATCH (w:Wakeline {id: 'alerts'})
CALL () {
  MATCH (a:Alert) WHERE a._stored > $p.after AND NOT a.muted
  RETURN {
    total: count(a), breaking: count(CASE WHEN a.severity = 'breaking' THEN 1 END),
    one: max([a.id, a.severity, a.name, a.summary])
  } AS news
}
RETURN {
  version: [g.token, w.stored, w.saves, COUNT { (:Alert) }], rebuilding: g.rebuilding, stored: coalesce(w.stored, 0), news: news,
  open: COUNT {
    MATCH (i:Incident {_until: $p.never}) WHERE i.status <> 'resolved' AND NOT i.muted AND EXISTS { (:Alert {incident: i.id}) }
  },
  breaking: COUNT { MATCH (a:Alert) WHERE a.at > datetime() - duration('P1D') AND a.severity = 'breaking' AND NOT a.muted }
}
