"""This module saves a workflows folder in the store as it is at one moment, and reads it back."""

import json

from spwn.engine.sources import Source
from spwn.store.code import CodeTable, digest


async def keep(table: CodeTable, sources: dict[str, Source]) -> str:
    """Stores `sources`, unless they are there already, and returns the key for `restore`."""
    digests = {name: digest(source.text) for name, source in sources.items()}
    texts = {digests[name]: source.text for name, source in sources.items()}
    listing = {name: [digests[name], *_facts(source)] for name, source in sorted(sources.items())}
    manifest = json.dumps(listing)
    if not table.has(digest(manifest)):
        await table.put([text for key, text in texts.items() if not table.has(key)], manifest)
    return digest(manifest)


def restore(table: CodeTable, key: str) -> dict[str, Source]:
    """Returns the sources that `keep` stored under `key`."""
    return {
        name: Source(table.get(text), problem and (problem[0], problem[1]), *rest)
        for name, (text, problem, *rest) in json.loads(table.get(key)).items()
    }


def _facts(source: Source) -> tuple[object, ...]:
    """Returns the fields after a source's text. Those about packages are left out where they say nothing."""
    return source[1:] if source.imports or source.names is not None else (source.problem, source.link)
