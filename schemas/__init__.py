"""What travels and what is stored: records, their codec and their pure rules."""
