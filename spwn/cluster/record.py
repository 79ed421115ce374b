"""Records which node has a confined folder's replica, in a file in that folder, so that the next server can find it."""

import contextlib
from pathlib import Path

from spwn.core.files import write_atomically
from spwn.core.models import Model

_FILE = "replica.json"


class Record(Model):
    replica: str
    machine: str
    is_complete: bool = False
    """True once the first copy has been made."""
    is_ahead: bool = False
    """True if the replica may have changes that have not been fetched."""
    left_behind: list[str] = []  # noqa: RUF012 (pydantic copies defaults)
    """The replica's dependency and cache folders, which are never fetched."""

    @classmethod
    def read(cls, folder: Path) -> "Record | None":
        with contextlib.suppress(OSError, ValueError):
            return cls.model_validate_json((folder / _FILE).read_bytes())
        return None

    def write(self, folder: Path) -> None:
        write_atomically(folder / _FILE, self.model_dump_json().encode(), sync=False)

    @staticmethod
    def erase(folder: Path) -> None:
        (folder / _FILE).unlink(missing_ok=True)


def replicas_in(confined: Path) -> list[str]:
    return [record.replica for file in confined.glob(f"*/{_FILE}") if (record := Record.read(file.parent))]
