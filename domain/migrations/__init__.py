"""What a user's SQL migration does to their tables."""
