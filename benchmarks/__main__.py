import argparse
import importlib
import os
import platform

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

parser = argparse.ArgumentParser("python -m benchmarks")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default, all of: {', '.join(NAMES)}")
chosen = parser.parse_args().names or NAMES
if unknown := [name for name in chosen if name not in NAMES]:
    parser.error(f"there is no benchmark {unknown[0]}")

print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in chosen:
    for measure in importlib.import_module(f"benchmarks.{name}").MEASURES:
        with scratch_project() as spwn:
            measure(spwn)
