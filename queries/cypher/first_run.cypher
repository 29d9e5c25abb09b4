// When did the earliest run begin?
MATCH (r:Run) RETURN min(r._first)
