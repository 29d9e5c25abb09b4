"""Observes what a Python task does with its data. docs/how-it-works/python.md explains how."""
