#!/bin/sh
# Copies your local .env files into each new worktree. The agent can read them; spwn never commits them.
set -eu
for file in "$SPWN_PROJECT_DIR"/.env "$SPWN_PROJECT_DIR"/.env.*; do
  name=$(basename "$file")
  if [ -f "$file" ] && [ ! -e "$name" ]; then
    cp -p "$file" "$name"
    echo "copied $name"
  fi
done
