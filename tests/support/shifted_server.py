"""Runs the server with its wall clock ahead by the milliseconds in the file that `CLOCK_FILE` names."""

import os
import runpy
import time
from pathlib import Path

from spwn.core.waiting import wall_clock

ahead = Path(os.environ["CLOCK_FILE"])
wall_clock.read_ms = lambda: time.time_ns() // 1_000_000 + int(ahead.read_text())
wall_clock.longest_sleep = 0.05
runpy.run_module("spwn.server", run_name="__main__")
