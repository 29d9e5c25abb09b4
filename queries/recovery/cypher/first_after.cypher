// When was this table's first known commit after a version?
MATCH (c:Commit) WHERE c._dataset = $p.dataset AND c._at >= 0 AND c.table_id = $p.table_id AND c.version > $p.version
RETURN min(c._at)
