#!/bin/sh
# Lets the workflow's onHookPrompt decide. With no handler the question is declined, and nothing is seeded.
set -eu
[ -x scripts/seed ] || exit 0
if answer=$("$SPWN_BIN" prompt --header Database "Seed the database?" yes no) && [ "$answer" = yes ]; then
  scripts/seed
fi
