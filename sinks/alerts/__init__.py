"""Alerts: impact, storage and delivery."""
