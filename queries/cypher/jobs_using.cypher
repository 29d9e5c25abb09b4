// Which jobs use a table of this namespace today, apart from those of one integration?
MATCH (:Dataset {namespace: $p.namespace})<-[:READS|WRITES {current: true}]-(j)
WHERE coalesce(j.integration, '') <> $p.without
RETURN collect(DISTINCT j.id)
