// Which jobs have ever read, written or drawn on these datasets, and for which datasets? Which declarations have they?
// Which runs from before a time name these datasets, or wrote what they fed?
MATCH (d:Dataset) WHERE d.id IN $p.datasets
WITH collect(d) AS datasets
WITH datasets, COLLECT {
  UNWIND datasets AS d
  MATCH (d)<-[:READS|WRITES]-(j) RETURN [j.id, d.id] AS use
UNION
  UNWIND datasets AS d
  MATCH (d)-[e:FEEDS]->(target) RETURN [coalesce(e.job, 'f' + substring(target.id, 1)), target.id] AS use
} AS uses
RETURN [uses, COLLECT {
  UNWIND datasets AS d
  MATCH (d)<-[:READ|WROTE]-(r) RETURN r.id AS run
UNION
  UNWIND datasets AS d
  MATCH (d)-[:FEEDS]->(target)
  WITH DISTINCT target
  MATCH (target)<-[:WROTE]-(r) WHERE r._last < $p.before RETURN r.id AS run
UNION
  MATCH (r:Declaration) WHERE r._job IN [use IN uses | use[0]] RETURN r.id AS run
}]
