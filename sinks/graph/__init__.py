"""The graph writer."""
