// How many current jobs run code and report no dataset, and which come first by name? A wrapper's children report for it.
MATCH (j:Job {_unseen: true})
WHERE NOT EXISTS {
  MATCH (j)<-[:CHILD_OF]-(child:Job {retired: false}) WHERE child._statement IS NULL OR (child)-[:READS|WRITES]->()
}
WITH j ORDER BY j.namespace, j.name
RETURN [count(j), collect([j.namespace, j.name, j.owners])[..$p.limit]]
