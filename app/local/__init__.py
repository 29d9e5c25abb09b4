"""Kafka, Neo4j and the roles as child processes on loopback."""
