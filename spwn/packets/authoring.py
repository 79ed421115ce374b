"""Writes new packets, prompts and profiles. It never replaces what a person may have written."""

import os
import re
from pathlib import Path

from pydantic import Field

from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.files import write_atomically
from spwn.core.models import InputModel, Json, parse
from spwn.core.project import PACKET_MANIFEST
from spwn.packets import front_matter, prompts
from spwn.packets.config_home import ConfigHome, plain_name
from spwn.packets.manifest import Manifest
from spwn.packets.options import AgentOptions
from spwn.packets.packet import Packet

_BUILT_IN = Path(__file__).with_name("templates")
_SUFFIX = ".prompt.md"


class NewPrompt(InputModel):
    name: str = Field(min_length=1)
    id: str | None = Field(None, pattern=r"^[0-9]{1,9}$")
    phase: int = 1
    targets: list[str] = Field(default_factory=list)
    commit: str | None = None
    template: str | None = None


def new_packet(root: Path, fields: dict[str, str]) -> Path:
    """Writes a manifest and an empty prompts folder in `root`, and returns the manifest's path."""
    parse(AgentOptions, fields, "the packet")
    _create(root / PACKET_MANIFEST, front_matter.text_of({"name": root.name, **fields}, f"# {root.name}\n"))
    (root / "prompts").mkdir(exist_ok=True)
    return root / PACKET_MANIFEST


def add_repo(manifest: Manifest, name: str, folder: Path, *, default: bool) -> Path:
    """Adds a repo to the manifest, and returns the manifest's path.

    The repo's path is stored relative to the packet, so that both can move together.
    """
    repos = {repo.name: repo.model_dump(exclude={"name"}, exclude_defaults=True) for repo in manifest.settings.repos}
    if plain_name(name, "a repo") in manifest.folders:
        raise SpwnError("conflict", f"the packet has a repo '{name}' already")
    for other in repos.values() if default else ():
        other.pop("default", None)
    repos[name] = {
        "path": os.path.relpath(folder.resolve(), manifest.root),
        **({"default": True} if default or not repos else {}),
    }
    file = manifest.root / PACKET_MANIFEST
    write_atomically(file, front_matter.with_field(file, "repos", repos).encode())
    return file


def add_prompt(packet: Packet, given: NewPrompt, home: ConfigHome) -> Path:
    """Writes a new prompt from a template, and returns its path."""
    manifest, known = packet.manifest, templates(packet.root, home)
    folder = packet.root / manifest.settings.prompt_dir
    prompt_id = _unused_id(packet, folder, given.id)
    if (template := given.template or manifest.settings.prompt_template) not in known:
        raise SpwnError("not-found", f"there is no template '{template}': {did_you_mean(template, list(known))}")
    for target in (targets := given.targets or [manifest.default_repo]):
        if target not in manifest.folders:
            raise SpwnError("not-found", f"there is no repo '{target}': {did_you_mean(target, list(manifest.folders))}")
    own = {
        "id": prompt_id,
        "phase": given.phase,
        "name": given.name,
        "targets": targets,
        "commit": given.commit or f"feat: {given.name}",
    }
    slug = "_".join(re.findall(r"[^\W_]+", given.name.lower()))[:60] or "prompt"
    return _create(folder / f"{prompt_id}_{slug}{_SUFFIX}", _render(known[template], own))


def templates(root: Path | None, home: ConfigHome) -> dict[str, Path]:
    """Returns the templates' paths by name. The packet's own override the user's, which override the built-in ones."""
    folders = [_BUILT_IN, home.templates, *([root / "templates"] if root else [])]
    found = {path.name.removesuffix(_SUFFIX): path for folder in folders for path in folder.glob(f"*{_SUFFIX}")}
    return dict(sorted(found.items()))


def new_profile(home: ConfigHome, name: str, fields: dict[str, str]) -> Path:
    """Writes a profile with the agent options in `fields`, and returns its path."""
    parse(AgentOptions, fields, "the profile")
    return _create(home.profile_file(name), front_matter.text_of(fields))


def _unused_id(packet: Packet, folder: Path, wanted: str | None) -> str:
    """Returns the id for a new prompt: `wanted` if it is free, and by default the one after the highest."""
    taken = {
        *(int(prompt.id) for prompt in packet.prompts),
        *filter(None, map(prompts.number_of, prompts.files_in(folder))),
    }
    number = int(wanted) if wanted else max(taken, default=0) + 1
    if number in taken:
        raise SpwnError("conflict", f"the packet has a prompt {number:02} already")
    return f"{number:02}"


def _render(template: Path, own: dict[str, Json]) -> str:
    """Returns a template's text with its placeholders filled in. The fields in `own` come first, and win."""
    targets = own["targets"]
    words = {**own, "targets_csv": ", ".join(targets), "targets_bullets": "\n".join(f"- `{name}`" for name in targets)}
    fields, body = front_matter.read(template, _escape_placeholders)
    return front_matter.text_of({**own, **_fill_placeholders(fields, words), **own}, _fill_placeholders(body, words))


def _escape_placeholders(matter: str) -> str:
    """Swaps the braces of placeholders for other characters, so that a template's front matter parses as YAML.

    `name: {{name}}` is not YAML as it stands, and a value that was filled in before parsing could break the syntax.
    """
    matter = re.sub(r"^\{\{targets_bullets}}$", "  - {{targets_csv}}", matter, flags=re.MULTILINE)
    return matter.replace("{{", "⦃").replace("}}", "⦄")


def _fill_placeholders(value: Json, words: dict[str, Json]) -> Json:
    """Returns `value` with each known placeholder replaced in every string inside it."""
    if isinstance(value, dict):
        return {key: _fill_placeholders(each, words) for key, each in value.items()}
    if isinstance(value, list):
        return [_fill_placeholders(each, words) for each in value]
    if not isinstance(value, str):
        return value
    text = value.replace("⦃", "{{").replace("⦄", "}}")
    return re.sub(r"\{\{(\w+)}}", lambda found: str(words.get(found[1], found[0])), text)


def _create(path: Path, text: str) -> Path:
    """Writes a file that must not exist yet, and returns its path."""
    if os.path.lexists(path):
        raise SpwnError("conflict", f"{path} exists already")
    try:
        write_atomically(path, text.encode())
    except OSError as error:
        raise SpwnError("invalid", f"cannot write {path}: {error.strerror}") from None
    return path
