"""Real engines, which say what each change breaks."""
