"""A confined session's only way out: it filters hosts, adds the model's key, and meters what the model charges."""
