"""This module tells what an import names: a path, a package, or one of Node's modules, which workflows lack."""

import re

from spwn.core.errors import SpwnError

_BARE = re.compile(r"((?:@[^/\\%:]+/)?[^/\\%:.@#][^/\\%:]*)(/.*)?")
_MODULES_REPLACED_BY = {
    "spwn.fs": "fs",
    "spwn.exec or spwn.sh": "child_process os",
    "spwn.fetch, or the global fetch": "http https http2",
    "spwn.sleep, or the global setTimeout": "timers",
    "spwn.map": "worker_threads cluster",
    "spwn.ask": "readline",
    "spwn.log": "console tty",
    "inputs for arguments, spwn.project.dir for the folder and spwn.exec for commands": "process",
    "plain strings, since spwn.fs and spwn.exec take paths with / that are relative to the project": "path",
    "the global crypto": "crypto",
    "the globals URL and URLSearchParams": "url querystring punycode",
    "the globals TextEncoder, TextDecoder, Uint8Array and Blob": "buffer string_decoder",
    "the global EventTarget": "events",
    "the global performance": "perf_hooks",
    "import": "module",
    "spwn.exec to run a script that needs it in Node": "assert async_hooks constants dgram diagnostics_channel dns "
    "domain inspector net repl stream sys tls trace_events util v8 vm wasi zlib",
}
_INSTEAD = {name: instead for instead, names in _MODULES_REPLACED_BY.items() for name in names.split()}
_SUBMODULES = (
    *("assert/strict", "dns/promises", "fs/promises", "inspector/promises", "path/posix", "path/win32"),
    *("readline/promises", "stream/consumers", "stream/promises", "stream/web", "timers/promises", "util/types"),
)


def is_relative(specifier: str) -> bool:
    return specifier in (".", "..") or specifier.startswith(("./", "../"))


def split_bare(specifier: str) -> tuple[str, str]:
    """Splits `@scope/name/a` into `@scope/name` and `./a`. For a module of Node's, the error says what to use."""
    if specifier.startswith("node:") or specifier in _INSTEAD or specifier in _SUBMODULES:
        instead = _INSTEAD.get(specifier.removeprefix("node:").partition("/")[0], _INSTEAD["vm"])
        raise SpwnError("invalid", f"it is built into Node, and workflows do not run in Node; use {instead}")
    if not (parts := _BARE.fullmatch(specifier)) or not specifier.isprintable():
        raise SpwnError("invalid", "it is neither the name of a package nor a path that starts with ./")
    return parts[1], f".{parts[2] or ''}"
