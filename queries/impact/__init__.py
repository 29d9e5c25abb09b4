"""What a change reaches, and what nothing needs."""
