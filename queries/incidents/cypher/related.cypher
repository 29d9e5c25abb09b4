// Which incidents of around this time could have a problem's cause or an earlier case of it, or follow from it?
MATCH (i:Incident) WHERE i._until >= $p.earliest AND i._first <= $p.latest
  AND (any(key IN i._keys WHERE key IN $p.cause_keys) OR any(key IN i._cause_keys WHERE key IN $p.keys))
WITH i ORDER BY i._announced IS NULL, i._first, i.id
RETURN collect(i._state)
