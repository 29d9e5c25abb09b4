"""Tables' schemas: their types, their history, and the changes between them."""
