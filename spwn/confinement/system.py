"""The operating system's part of a sandbox: its programs and libraries, and the parts of /etc that they need."""

import os
import pwd
import socket
import stat
from collections.abc import Iterator
from glob import glob
from pathlib import Path

from spwn.confinement.layout import Layout, PathResolver, entries_of

_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store", "/gnu/store")
# Only these parts of /etc are shown: the rest holds passwords, which a sandbox that root started could read.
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


def show_system(layout: Layout, resolver: PathResolver) -> None:
    for folder in (*_FOLDERS, "/etc/alternatives"):
        layout.show(resolver.follow(folder))
    for pattern in _IN_ETC:
        for path in glob(f"/etc/{pattern}"):  # noqa: PTH207
            show_public(path, layout, resolver)
    for folder in _SETTINGS_IN_USR:
        show_public(folder, layout, resolver)
        if npmrc := resolver.follow(f"{folder}/npmrc"):
            layout.cover(npmrc.real)


def show_public(path: str, layout: Layout, resolver: PathResolver) -> None:
    """Shows a file, or a folder with the files that it links to, leaving out whatever is not world-readable."""
    if not (resolved := resolver.follow(path)) or not _is_public(resolved.real):
        return
    layout.show(resolved)
    for entry in _entries_below(resolved.real):
        if not entry.is_symlink():
            if not _is_public(entry.path):
                layout.cover(entry.path)
        elif (linked := resolver.follow(entry.path)) and not layout.reaches(linked) and _is_public_file(linked.real):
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
    """Returns whether every user can read a file, which also needs them to be able to enter each folder above it."""
    path = Path(real)
    return path.is_file() and _is_public(real) and all(each.stat().st_mode & stat.S_IXOTH for each in path.parents)


def ids_inside() -> tuple[int, int]:
    """Returns a confined process's uid and gid. It is never root, who would regain capabilities at each `exec`."""
    return (os.getuid(), os.getgid()) if os.getuid() else (_ID_FOR_ROOT, _ID_FOR_ROOT)


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name if os.getuid() else "agent"
    except KeyError:
        return "agent"


def name_files(home: Path) -> dict[str, str]:
    """Returns the sandbox's passwd, group and hosts files, which name none of this machine's other users and hosts."""
    name, (user, group) = user_name(), ids_inside()
    shell = "/bin/bash" if Path("/bin/bash").exists() else "/bin/sh"
    return {
        "/etc/passwd": f"{name}:x:{user}:{group}::{home}:{shell}\nnobody:x:65534:65534::/:/bin/false\n",
        "/etc/group": f"{name}:x:{group}:\nnogroup:x:65534:\n",
        "/etc/hosts": f"127.0.0.1 localhost {socket.gethostname()}\n::1 localhost\n",
    }
