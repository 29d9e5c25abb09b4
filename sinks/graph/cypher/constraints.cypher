// The constraints and indexes that wakeline needs.
CREATE CONSTRAINT wakeline_id IF NOT EXISTS FOR (n:Wakeline) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT dataset_id IF NOT EXISTS FOR (n:Dataset) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT column_id IF NOT EXISTS FOR (n:Column) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT job_id IF NOT EXISTS FOR (n:Job) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT run_id IF NOT EXISTS FOR (n:Run) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT commit_id IF NOT EXISTS FOR (n:Commit) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT declaration_id IF NOT EXISTS FOR (n:Declaration) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT derivation_id IF NOT EXISTS FOR (n:Derivation) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT definition_id IF NOT EXISTS FOR (n:Definition) REQUIRE n.id IS UNIQUE;
CREATE CONSTRAINT alert_id IF NOT EXISTS FOR (n:Alert) REQUIRE n.id IS UNIQUE;
CREATE INDEX dataset_name IF NOT EXISTS FOR (n:Dataset) ON (n.name);
CREATE INDEX dataset_dropped_at IF NOT EXISTS FOR (n:Dataset) ON (n.dropped_at);
CREATE INDEX job_name IF NOT EXISTS FOR (n:Job) ON (n.name);
CREATE INDEX run_run_id IF NOT EXISTS FOR (n:Run) ON (n.run_id);
CREATE INDEX declaration_job IF NOT EXISTS FOR (n:Declaration) ON (n._job);
CREATE INDEX commit_time IF NOT EXISTS FOR (n:Commit) ON (n._dataset, n._at);
CREATE INDEX commit_stamp IF NOT EXISTS FOR (n:Commit) ON (n.stamp);
CREATE INDEX commit_listener IF NOT EXISTS FOR (n:Commit) ON (n._listener);
CREATE INDEX commit_query_id IF NOT EXISTS FOR (n:Commit) ON (n.query_id);
CREATE INDEX commit_failed IF NOT EXISTS FOR (n:Commit) ON (n._failed);
CREATE INDEX alert_stored IF NOT EXISTS FOR (n:Alert) ON (n._stored);
CREATE INDEX run_query_id IF NOT EXISTS FOR (n:Run) ON (n.query_id);
CREATE INDEX alert_dataset IF NOT EXISTS FOR (n:Alert) ON (n._dataset);
CREATE INDEX alert_at IF NOT EXISTS FOR (n:Alert) ON (n.at)
