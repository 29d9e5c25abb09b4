"""The HTTP API, the intake and the web page."""
