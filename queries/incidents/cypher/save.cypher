// Store an incident. Those that were merged into it keep their nodes, so that their ids still lead to it.
// `saves` tells an open page that an incident has changed.
MATCH (w:Wakeline {id: 'alerts'})
SET w.saves = coalesce(w.saves, 0) + 1
MERGE (i:Incident {id: $p.row.id})
SET i += $p.row
WITH i
UNWIND $p.merged AS id
MATCH (former:Incident {id: id}) WHERE former.merged_into IS NULL OR former.merged_into <> i.id
SET former = {id: id, merged_into: i.id, _announced: former._announced, _messages: former._messages, _review_at: 0}
WITH i, id
MATCH (a:Alert {incident: id})
SET a.incident = i.id
