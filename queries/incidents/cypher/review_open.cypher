// Have every incident that is not over looked at again.
MATCH (i:Incident) WHERE i._until = $p.never
SET i._review_at = 0
