"""Turns changed states into the properties and edges that are written."""
