"""What a Delta table's commits did, and which runs made them."""
