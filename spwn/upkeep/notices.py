"""The notes that a restore posts to the inbox, about what is held and what the user must set up again."""

import shlex
from collections.abc import Collection

from spwn.store.copies import Held
from spwn.store.sessions import SessionRow
from spwn.upkeep.manifest import Manifest

_LEFT_OUT = {
    "env": "[env] is missing from config.toml: write it again.",
    "notify": "[notify] is missing from config.toml, so nobody is told of anything: write it again.",
    "token": "The GitHub token is missing: `spwn token set` saves it.",
    "webhooks": "The webhooks have new secrets: `spwn webhook NAME` prints one, to give to its sender.",
    "packages": "The packages of the global workflows are missing: install them again in SPWN_HOME.",
}


def about_the_home(manifest: Manifest, has: Collection[str]) -> list[str]:
    """Returns notes on what the backup left out, except for those things that the new home already `has`."""
    missing = [text for name, text in _LEFT_OUT.items() if name in manifest.left_out and name not in has]
    return [*missing, *(f"In the backup, {note}." for note in manifest.notes)]


def about_secrets(names: list[str], *, of_a_project: bool) -> list[str]:
    return [f"The secret {name} is missing: `spwn secret set {name}{' --project' * of_a_project}`." for name in names]


def about_held(held: Held) -> list[str]:
    commands = {
        **{f"{name} is held": f"resume {shlex.quote(name)} --all" for name in held.runs},
        **{f"The autostart of {name} is held": f"autostart {shlex.quote(name)}" for name in held.autostarts},
    }
    notes = [f"{what}: `spwn {command}` lets it go on." for what, command in commands.items()]
    return notes and [*notes, "Their variables are missing, so each takes those of that command."]


def about_sessions(rows: list[SessionRow]) -> list[str]:
    equipped = ", ".join(row.short_id for row in rows if row.variables)
    notes = [f"These sessions lack their env and mcpServers until sessions.ensure gives them again: {equipped}."]
    if any(row.confine is None and row.conversation for row in rows):
        why = "An agent that is not confined keeps its conversations in its own folder, such as ~/.claude"
        return [*notes * bool(equipped), f"{why}: without that, it starts a new one in the same worktree."]
    return notes * bool(equipped)
