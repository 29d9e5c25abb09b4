// Which runs gave a schema for this table between two times?
MATCH (:Dataset {id: $dataset})<-[e:READ|WROTE]-(r)
WHERE e.schema IS NOT NULL AND r._last > $since AND r._first <= $until
RETURN collect(DISTINCT r.id)
