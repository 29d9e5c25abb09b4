// What are these datasets or jobs called?
UNWIND $ids AS id
MATCH (n:<label> {id: id})
RETURN collect([id, n.namespace, n.name])
