"""Readers of the warehouses' catalogues, each on its vendor's client, which is imported only when it is used."""
