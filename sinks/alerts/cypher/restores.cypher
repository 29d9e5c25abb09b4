// Which RESTORE commits have been read lately?
MATCH (c:Commit) WHERE c._restored > $p.since
RETURN collect(c.id)
