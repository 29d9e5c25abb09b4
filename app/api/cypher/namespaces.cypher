// Which namespaces are there?
MATCH (n:Dataset|Job) WHERE $names IS NULL OR n.namespace IN $names
WITH DISTINCT n.namespace AS name ORDER BY name
RETURN collect(name)
