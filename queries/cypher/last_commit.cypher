// When was a new Delta commit last read from a log?
MATCH (c:Commit) RETURN max(c._read_at)
