// What are the states of the incidents that are not over?
MATCH (i:Incident) WHERE i._until = $p.never
WITH i ORDER BY i._first, i.id
RETURN collect(i._state)
