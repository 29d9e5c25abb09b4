"""Brings a graph that an earlier release stored up to the present format."""
