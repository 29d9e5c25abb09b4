// Which Slack message did a route last post for this incident?
MATCH (i:Incident {id: $p.id})
RETURN last([message IN i._messages WHERE message STARTS WITH $p.start])
