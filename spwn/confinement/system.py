"""The operating system's part of a sandbox: its programs and libraries, and the parts of /etc that they need."""

import os
import pwd
import socket
import stat
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from spwn.confinement.layout import Layout, Tracer, entries_of

_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store")
# All of /etc would be too much: it holds passwords, and root's files are open to a sandbox that root started.
_IN_ETC = (
    *("ld.so.cache", "ld-musl-*.path", "localtime", "os-release", "debian_version", "protocols", "services"),
    *("mime.types", "terminfo", "fonts", "python3*", "perl", "R", "php", "clang", "chromium.d"),
    *("java", "java-*", "maven/m2.conf", "maven/logging", "m2.conf"),
    *("ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ssl/openssl.cnf", "ca-certificates/extracted"),
    *("pki/tls/certs", "pki/tls/cert.pem", "pki/tls/openssl.cnf", "pki/ca-trust/extracted", "pki/java"),
    "crypto-policies/back-ends",
)
_SETTINGS_IN_USR = ("/usr/etc", "/usr/local/etc")
_ID_FOR_ROOT = 1000


def show_system(layout: Layout, tracer: Tracer) -> None:
    for folder in (*_FOLDERS, "/etc/alternatives"):
        layout.show(tracer.follow(folder))
    for pattern in _IN_ETC:
        for path in glob(f"/etc/{pattern}"):  # noqa: PTH207
            show_public(path, layout, tracer)
    for folder in _SETTINGS_IN_USR:
        show_public(folder, layout, tracer)
        if npmrc := tracer.follow(f"{folder}/npmrc"):
            layout.cover(npmrc.real)


def show_public(path: str, layout: Layout, tracer: Tracer) -> None:
    """Shows a file, or a folder with the files that it links to, except what not every user may read."""
    if not (trail := tracer.follow(path)) or not _is_public(trail.real):
        return
    layout.show(trail)
    for entry in _entries_below(trail.real):
        if not entry.is_symlink():
            if not _is_public(entry.path):
                layout.cover(entry.path)
        elif (linked := tracer.follow(entry.path)) and not layout.reaches(linked) and _is_public_file(linked.real):
            layout.show(linked)


def _entries_below(folder: str) -> Iterator[os.DirEntry[str]]:
    for entry in entries_of(folder):
        yield entry
        if entry.is_dir(follow_symlinks=False) and _is_public(entry.path):
            yield from _entries_below(entry.path)


def _is_public(real: str) -> bool:
    mode = Path(real).stat().st_mode
    return bool(mode & stat.S_IROTH) and (stat.S_ISREG(mode) or stat.S_ISDIR(mode))


def _is_public_file(real: str) -> bool:
    """A file that all may read is still private in a folder that they may not enter."""
    path = Path(real)
    return path.is_file() and _is_public(real) and all(each.stat().st_mode & stat.S_IXOTH for each in path.parents)


def ids_inside() -> tuple[int, int]:
    """The user and the group that a confined process runs as. Root would get its capabilities back at each `exec`."""
    return (os.getuid(), os.getgid()) if os.getuid() else (_ID_FOR_ROOT, _ID_FOR_ROOT)


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name if os.getuid() else "agent"
    except KeyError:
        return "agent"


def name_files(home: Path) -> dict[str, str]:
    """The files that give the user and the machine a name, with none of this machine's other users and hosts."""
    name, (user, group) = user_name(), ids_inside()
    shell = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
    return {
        "/etc/passwd": f"{name}:x:{user}:{group}::{home}:{shell}\nnobody:x:65534:65534::/:/bin/false\n",
        "/etc/group": f"{name}:x:{group}:\nnogroup:x:65534:\n",
        "/etc/hosts": f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n",
    }
