"""Keys that Delta Lake doesn't enforce: whether they hold, and which commit broke them."""
