// Which alerts about the quality of these datasets are there since a time?
MATCH (a:Alert) WHERE a._dataset IN $p.datasets AND a.kind = 'quality' AND a.at >= $p.since
RETURN collect(a.json)
