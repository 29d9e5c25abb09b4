"""One name for each table, however producers spell it, and the patterns that match names."""
