"""Makes the edges that depend on other events: between a table's names, to commits, and from SQL."""
