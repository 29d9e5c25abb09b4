// Which jobs of these dbt packages build or test which tables? A job's name has its package between two dots.
MATCH (j:Job {integration: 'DBT'}) WHERE NOT j.retired AND j._statement IS NULL
  AND any(package IN $p.packages WHERE j.name CONTAINS '.' + package + '.')
MATCH (j)-[e:WRITES|READS {current: true}]->(d:Dataset)
WHERE (type(e) = 'READS') = (j.type = 'TEST') AND NOT d.dropped AND d.namespace = coalesce($p.namespace, d.namespace)
RETURN collect([j.id, j.type = 'TEST', d.id, j.name])
