#!/bin/sh
# What a session must pass, merged with its base, before the merge queue lands it.
exec make lint test
