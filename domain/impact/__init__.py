"""What a change does to a job, how severe that is, and how it is worded."""
