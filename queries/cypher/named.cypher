// Which datasets or jobs have this name, or this ending?
MATCH (n:<label>)
WHERE n.name <test> $name AND ($namespaces IS NULL OR n.namespace IN $namespaces)
RETURN collect([n.id, n.namespace, n.name])
