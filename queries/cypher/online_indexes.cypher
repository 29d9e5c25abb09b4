// Which indexes, those of constraints among them, are ready for use?
SHOW INDEXES YIELD name, state WHERE state = 'ONLINE' RETURN collect(name)
