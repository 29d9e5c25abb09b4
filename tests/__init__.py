"""A regular package, so that no installed package's stray `tests` shadows it."""
