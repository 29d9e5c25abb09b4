// Which datasets have a commit from before a time?
MATCH (d:Dataset) WHERE EXISTS { MATCH (c:Commit) WHERE c._dataset = d.id AND c._at < $p.before }
RETURN collect(d.id)
