"""What dbt builds from a manifest, and what people have written in one."""
