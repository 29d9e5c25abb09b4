"""Sends incidents and alerts to Slack, Teams, e-mail, PagerDuty and webhooks."""
