"""The `spwn` command. Each subcommand parses, makes one request and renders the answer."""
