"""A replacement for `bwrap` inside a sandbox, for an agent that sandboxes its own commands.

The real one cannot run there, since no namespace can be made. This script uses Landlock to keep the one guarantee that
the agent's permission modes rely on: a command writes only where `--bind` lets it. It may import only the standard
library.
"""

import ctypes
import os
import struct
import sys
from pathlib import Path

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # Landlock's syscall numbers on every architecture
_NO_NEW_PRIVILEGES, _PATH_BENEATH = 38, 1
_WRITE_FILE, _MAKE_OR_REMOVE, _REFER, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14
_libc = ctypes.CDLL(None, use_errno=True)


def main(arguments: list[str]) -> None:
    if "--" not in arguments:
        print("usage: bwrap [--bind SRC DEST] [--argv0 VALUE] [--perms OCTAL] [--as-pid-1] -- COMMAND")
        return
    options, command = arguments[: (end := arguments.index("--"))], arguments[end + 1 :]

    def values(*names: str) -> list[str]:
        return [options[index + 1] for index, option in enumerate(options) if option in names]

    _write_only_under(["/dev", *filter(os.path.exists, values("--bind", "--bind-try"))])
    for folder in values("--chdir"):
        os.chdir(folder)
    os.execvp(command[0], [*(values("--argv0") or command[:1]), *command[1:]])


def _write_only_under(paths: list[str]) -> None:
    version = _call(_CREATE_RULESET, None, 0, 1)
    of_files = _WRITE_FILE | (_TRUNCATE if version >= 3 else 0)
    of_folders = of_files | _MAKE_OR_REMOVE | (_REFER if version >= 2 else 0)
    rules = _call(_CREATE_RULESET, struct.pack("Q", of_folders), 8, 0)
    for path in paths:
        allowed = struct.pack("=Qi", of_folders if Path(path).is_dir() else of_files, os.open(path, os.O_PATH))
        _call(_ADD_RULE, rules, _PATH_BENEATH, allowed, 0)
    _libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    _call(_RESTRICT_SELF, rules, 0)


def _call(number: int, *arguments: object) -> int:
    if (result := int(_libc.syscall(number, *arguments))) < 0:
        cause = os.strerror(ctypes.get_errno())
        sys.exit(f"This kernel's Landlock cannot sandbox the command ({cause}). Ask to run it outside the sandbox.")
    return result


if __name__ == "__main__":
    main(sys.argv[1:])
