"""Files that spwn writes for a sandbox, to be mounted in the place of this machine's."""

import hashlib
import os
import re
from pathlib import Path

from spwn.confinement.layout import Layout, Tracer, entries_of
from spwn.confinement.person import text_of
from spwn.core.files import write_atomically

_CERTIFICATE = re.compile(r"-----BEGIN ((?:TRUSTED )?CERTIFICATE)-----[^-]+-----END \1-----")


class StandIns:
    def __init__(self, layout: Layout, tracer: Tracer, folder: Path) -> None:
        self._layout = layout
        self._tracer = tracer
        self._folder = folder

    def put(self, path: str, text: str) -> None:
        """Puts a file at `path`. In a folder that is shown, that can be done only over a file that is there."""
        if self._layout.has(path) or path in self._layout.links:
            if not (trail := self._tracer.follow(path)):
                return
            path = trail.real
        self._layout.stand_ins[path] = str(_write(self._source_for(path), text))

    def put_certificates(self, path: str) -> str:
        """Copies the certificates out of a file or a folder, which may hold a private key too.

        Returns where they are inside: a file keeps its path, and a folder is in the settings.
        """
        if not (trail := self._tracer.follow(path)) or self._layout.reaches(trail):
            return path
        if Path(trail.real).is_dir():
            return str(self._copy_of_certificates_in(trail.real))
        self._layout.add_links(trail.links)
        if not self._layout.has(trail.real):
            self.put(trail.real, _certificates_in(trail.real))
        return path

    def _copy_of_certificates_in(self, folder: str) -> Path:
        copy = self._source_for(folder)
        for entry in entries_of(folder):
            if (trail := self._tracer.follow(entry.path)) and (certificates := _certificates_in(trail.real)):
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
