"""What runs and their SQL say of lineage, and which of it is current."""
