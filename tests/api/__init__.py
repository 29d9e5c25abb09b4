"""A package, so that its pipeline stops before another folder's tests wipe the graph."""
