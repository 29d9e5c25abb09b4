// Which run made this commit, and how is that known?
MATCH (job:Job)<-[:RUN_OF]-(run:Run)-[made:COMMITTED]->(:Commit {id: $commit})
RETURN job {.namespace, .name} AS job, run.run_id AS run_id, made.method AS method
