"""Reads what runs did since a fault, and words the plan for its repair."""
