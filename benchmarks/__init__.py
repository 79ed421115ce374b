"""`make bench`, or `python -m benchmarks [NAME]...`. `docs/performance.md` holds the figures."""
