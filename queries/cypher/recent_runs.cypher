// How many runs and commits have there been since a time?
RETURN COUNT { MATCH (r:Run) WHERE r._job IS NOT NULL AND r._last > $p.since }
  + COUNT { MATCH (c:Commit) WHERE c._dataset IS NOT NULL AND c._at > $p.since }
