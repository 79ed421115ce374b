"""Writes the files that are mounted in a sandbox in place of this machine's, such as a filtered `pip.conf`."""

import hashlib
import os
import re
from pathlib import Path

from spwn.confinement.layout import Layout, PathResolver, entries_of
from spwn.confinement.user_env import text_of
from spwn.core.files import write_atomically

_CERTIFICATE = re.compile(r"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[^-]+-----END \1-----")


class GeneratedFiles:
    def __init__(self, layout: Layout, resolver: PathResolver, folder: Path) -> None:
        self._layout = layout
        self._resolver = resolver
        self._folder = folder

    def put(self, path: str, text: str) -> None:
        """Mounts a file with `text` at `path`. Inside a folder that is shown, that works only over an existing file."""
        if self._layout.has(path) or path in self._layout.links:
            if not (resolved := self._resolver.follow(path)):
                return
            path = resolved.real
        self._layout.generated[path] = str(_write(self._source_for(path), text))

    def put_certificates(self, path: str) -> str:
        """Copies only the certificates out of a file or a folder, which may hold a private key too.

        Returns their path in the sandbox. A file keeps its path, and a folder's copy is in the sandbox's settings.
        """
        if not (resolved := self._resolver.follow(path)) or self._layout.reaches(resolved):
            return path
        if Path(resolved.real).is_dir():
            return str(self._copy_of_certificates_in(resolved.real))
        self._layout.add_links(resolved.links)
        if not self._layout.has(resolved.real):
            self.put(resolved.real, _certificates_in(resolved.real))
        return path

    def _copy_of_certificates_in(self, folder: str) -> Path:
        copy = self._source_for(folder)
        for entry in entries_of(folder):
            if (resolved := self._resolver.follow(entry.path)) and (certificates := _certificates_in(resolved.real)):
                _write(copy / entry.name, certificates)
        return copy

    def _source_for(self, path: str) -> Path:
        return self._folder / f"{Path(path).name}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"


def _certificates_in(path: str) -> str:
    return "".join(f"{found[0]}\n" for found in _CERTIFICATE.finditer(text_of(Path(path))))


def _write(path: Path, text: str) -> Path:
    data = os.fsencode(text)
    if not path.exists() or path.read_bytes() != data:
        write_atomically(path, data)
    return path
