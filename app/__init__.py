"""Data lineage and schema-drift alerts."""
