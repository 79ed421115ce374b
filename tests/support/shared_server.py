"""Lets the tests of one module share a server, since starting one takes longer than most tests do.

Each test still has its own repository, HOME and variables. What would touch the server itself, or its whole home, is refused.
"""

from tests.support.project import ScratchProject

_ABOUT_THE_WHOLE_HOME = {
    *("autostart", "backup", "cluster", "doctor", "gc", "notify", "restore"),
    *("secret", "serve", "service", "shutdown", "status", "token", "webhook"),
}
_ADVICE = "would reach the server that this module shares: mark the test with `own_server`"


class GuestProject(ScratchProject):
    """A project on the server of `host`."""

    def __init__(self, scratch, programs, host):
        self._host = host
        super().__init__(scratch, programs, None)

    @property
    def home(self):
        raise AssertionError(f"spwn.home {_ADVICE}")

    def create_home(self, compiler_cache):
        return self._host.home

    def command(self, arguments):
        assert not (_ABOUT_THE_WHOLE_HOME.intersection(arguments[:1]) or "--all" in arguments), f"{arguments} {_ADVICE}"
        return super().command(arguments)

    def neighbour(self, name, *, allowed=True):
        raise AssertionError(f"a second project {_ADVICE}")

    def close(self):
        """Leaves no run or turn at work. If one is, the next test gets a new server."""
        status = self._host.json("status")
        if status.get("runs") or status.get("turns"):
            self("disallow", code=None)
            self._host("shutdown")
            self._host("allow")
        self._host.require_no_traceback()
