// When did each job first succeed after a time, or retire? A job that is gone counts as retired at that time.
// A run that is cleared may succeed again. A success under the given parent run counts only once that has succeeded too.
UNWIND $p.jobs AS asked
OPTIONAL MATCH (j:Job {id: asked[0]})
CALL (j, asked) {
  MATCH (r:Run) WHERE r._job = j.id AND r._last > asked[1]
  WITH r, CASE WHEN r._succeeded <= asked[1] AND r.state = 'COMPLETE' THEN r._ended ELSE r._succeeded END AS at
  WHERE at > asked[1]
    AND NOT EXISTS { (r)-[:CHILD_OF]->(parent {id: asked[2]}) WHERE parent._succeeded IS NULL }
  RETURN min(at) AS succeeded
}
WITH asked, CASE
  WHEN j IS NULL THEN asked[1]
  ELSE coalesce(succeeded, j.retired_at.epochSeconds * 1000000 + j.retired_at.microsecond)
END AS at
WHERE at IS NOT NULL
RETURN collect([asked[0], CASE WHEN at > asked[1] THEN at ELSE asked[1] END])
