import importlib
import os
import platform
import sys

from benchmarks.harness import scratch_project

NAMES = (
    "startup",
    "runs",
    "sessions",
    "confinement",
    "cluster",
    "tools",
    "children",
    "landing",
    "merge_queue",
    "durable",
    "checks",
    "panel",
    "atp",
    "locales",
    "packages",
    "usage",
    "backup",
    "scale",
    "scale_unattended",
)

print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in sys.argv[1:] or NAMES:
    for measure in importlib.import_module(f"benchmarks.{name}").MEASURES:
        with scratch_project() as spwn:
            measure(spwn)
