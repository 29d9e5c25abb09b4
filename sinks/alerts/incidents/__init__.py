"""Reviews incidents, and announces those that have changed."""
