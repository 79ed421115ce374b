"""Files that spwn writes for a sandbox, to be mounted in the place of this machine's."""

import hashlib
import os
import re
from pathlib import Path

from spwn.confinement.layout import Layout, Tracer, Trail, entries_of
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

    def put_certificates(self, path: str) -> None:
        """Copies the certificates out of a file or a folder, which may hold a private key too."""
        if not (trail := self._tracer.follow(path)) or self._layout.reaches(trail):
            return
        self._layout.add_links(trail.links)
        if self._layout.has(trail.real):
            return
        if Path(trail.real).is_dir():
            self._put_folder_of_certificates(trail)
        else:
            self.put(trail.real, _certificates_in(trail.real))

    def _put_folder_of_certificates(self, folder: Trail) -> None:
        if any(path.startswith(folder.real.rstrip("/") + "/") for path in self._layout.rules):
            return  # it is some wider folder, such as the home, and a mount there would be in the way of others
        source = self._source_for(folder.real)
        for entry in entries_of(folder.real):
            if (trail := self._tracer.follow(entry.path)) and (certificates := _certificates_in(trail.real)):
                _write(source / entry.name, certificates)
                self._layout.stand_ins[folder.real] = str(source)

    def _source_for(self, path: str) -> Path:
        return self._folder / f"{Path(path).name}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}"


def _certificates_in(path: str) -> str:
    return "".join(f"{found[0]}\n" for found in _CERTIFICATE.finditer(text_of(Path(path))))


def _write(path: Path, text: str) -> Path:
    data = os.fsencode(text)
    if not path.exists() or path.read_bytes() != data:
        write_atomically(path, data)
    return path
