"""Runs JavaScript and TypeScript in QuickJS. It knows nothing of what the host calls do."""
