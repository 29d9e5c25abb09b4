"""Follows bad or missing data through the runs that read it, and plans the repair."""
