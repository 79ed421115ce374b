#!/bin/sh
# Installs exactly what the lock file names, before the agent starts.
set -eu
if [ -f pnpm-lock.yaml ]; then
  pnpm install --frozen-lockfile
elif [ -f package-lock.json ]; then
  npm ci --no-audit --no-fund
fi
if [ -f uv.lock ]; then
  uv sync --frozen
fi
