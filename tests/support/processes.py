"""Child processes that are hard to end, and finding any that are left over."""

import psutil

# Children that a plain kill of the process group misses: one ignores TERM, one is a daemon, one has no variables.
STUBBORN = """
    (trap '' TERM; exec sleep 1000) & echo $! > ../stubborn
    (setsid sleep 1000 & echo $! > ../daemon)
    env -i setsid /bin/sleep 1000 & echo $! > ../bare
    wait
"""


def stubborn_pids(spwn):
    return [spwn.pid_from(name) for name in ("stubborn", "daemon", "bare")]


def processes_of(spwn):
    """Whatever is running with this test's SPWN_HOME, other than the server."""

    def belongs(process):
        try:
            return process.environ().get("SPWN_HOME") == str(spwn.home) and "SPWN_OWNER" in process.environ()
        except psutil.Error:
            return False

    return [process for process in psutil.process_iter() if belongs(process)]
