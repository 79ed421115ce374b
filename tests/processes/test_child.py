"""One child of the server."""

import subprocess
import sys

# It is a program of its own, since it watches its children as a server does.
KILLS_TOO_LATE = """
import asyncio, os
from spwn.processes.child import Child, watch_exits_without_threads

async def main():
    watch_exits_without_threads()
    _, child = await asyncio.get_running_loop().subprocess_exec(lambda: Child(len, len), "sh", "-c", "read _; exit 3")
    child.stdin.write(b"\\n")
    try:
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    except (ChildProcessError, AttributeError):  # macOS, where a thread watches it
        await child.wait()
    child.kill()
    print(await child.wait())

asyncio.run(main())
"""


def test_killing_a_child_that_has_just_ended_keeps_its_exit_code_and_logs_nothing():
    done = subprocess.run([sys.executable, "-c", KILLS_TOO_LATE], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("3\n", "")
