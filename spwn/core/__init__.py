"""What every layer shares: errors, limits, settings, models, files, waiting and the HTTP client."""
