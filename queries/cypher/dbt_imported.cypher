// Which datasets have notes from an import of this dbt project or, with none given, of any?
MATCH (d:Dataset) WHERE any(project IN d._dbt_projects WHERE project = coalesce($p.project, project))
  AND d.namespace = coalesce($p.namespace, d.namespace)
RETURN collect(d.id)
