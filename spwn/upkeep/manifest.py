"""The layout of a backup's archive, and the models of its header and manifest.

spwn-backup.json         the release that wrote it. It comes first
store.db, config.toml
home/                    what goes into `SPWN_HOME` as it is, with a shelf for each session
projects/ID/work.pack    the commits that the remote's default branch lacks
projects/ID/git/         what goes into the repository's git folder as it is
packets/NUMBER/          the progress of a packet that was run in the person's checkouts
manifest.json            it comes last
"""

import re
from pathlib import Path
from typing import Annotated

from pydantic import Field

from spwn.core.models import Model
from spwn.git.shelf import ObjectId

FORMAT = 1
HEADER, MANIFEST, STORE, CONFIG, PACK = "spwn-backup.json", "manifest.json", "store.db", "config.toml", "work.pack"
SETTINGS = ("agents", "hooks", "workflows", "simulated", "package.json", "package-lock.json")
"""These are copied from `SPWN_HOME`. `simulated` has that agent's conversations, and the last two are for workflows."""
PACKET_FILES = ("progress.log", "state.json", ".gitignore")

PROJECT_ID, SHORT_ID = "[0-9a-f]{12}", "[0-9a-f]{8}"
_WORK = rf"home/(shelves/{SHORT_ID}/files|confined/{SHORT_ID}/home|recovered/[\w-]+)"
MAY_BE_A_LINK = re.compile(rf"{_WORK}/(?!(?i:\.git)(/|$)).+|home/confined/{SHORT_ID}/home/.+", re.DOTALL)
MAY_BE_A_FILE = re.compile(
    "|".join(
        (
            *map(re.escape, (HEADER, MANIFEST, STORE, CONFIG)),
            MAY_BE_A_LINK.pattern,
            rf"home/({'|'.join(map(re.escape, SETTINGS))}|workspaces)(/.+)?",
            rf"home/shelves/{SHORT_ID}/(shelf\.json|blobs/[0-9a-f]+)",
            rf"projects/{PROJECT_ID}/(work\.pack|git/spwn-branches/remote/[^/]+|git/lfs/objects/\w\w/\w\w/\w{{64}})",
            rf"packets/\d+/({'|'.join(map(re.escape, PACKET_FILES))})",
        )
    ),
    re.DOTALL,
)
MAY_BE_A_FOLDER = re.compile(
    "|".join(
        (
            MAY_BE_A_LINK.pattern,
            _WORK,
            r"home(/(agents|hooks|workflows|simulated|workspaces)(/.+)?|/recovered)?",
            rf"home/(confined(/{SHORT_ID})?|shelves(/{SHORT_ID}(/blobs)?)?)",
            rf"projects(/{PROJECT_ID}(/git(/spwn-branches(/remote)?|/lfs(/objects(/\w\w){{,2}})?)?)?)?",
            r"packets(/\d+)?",
        )
    ),
    re.DOTALL,
)


class Header(Model):
    format: int
    version: str


class SavedRepository(Model):
    refs: dict[Annotated[str, Field(pattern=r"^refs/spwn/\S+$")], ObjectId] = Field(default_factory=dict)
    bases: dict[Annotated[str, Field(pattern=r"^\S+$")], ObjectId] = Field(default_factory=dict)
    """The tip of each of the person's branches that work was to land on."""
    commits: list[ObjectId] = Field(default_factory=list)
    """The commits that the pack was made from."""


class SavedProject(Model):
    was_there: bool
    """False if its folder was gone, or held another repository."""
    repository: SavedRepository | None = None


class Manifest(Model):
    home: Path
    projects: dict[str, SavedProject] = Field(default_factory=dict)
    packets: list[Path] = Field(default_factory=list)
    secrets: list[tuple[str, str | None]] = Field(default_factory=list)
    """The name and the project of each secret. Their values are never backed up."""
    left_out: list[str] = Field(default_factory=list)
    """Which of `env`, `notify`, `token`, `webhooks` and `packages` the home had. None of them is backed up."""
    notes: list[str] = Field(default_factory=list)
