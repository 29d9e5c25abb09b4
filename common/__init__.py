"""What every role needs to run. No lineage in it."""
