"""This module records which modules import which, as one runtime loads them.

QuickJS frees a module that fails to load, even if one in a cycle with it has loaded and points to it. Importing that
other module would then crash the process, so `native.py` refuses to.
"""

from collections import defaultdict


class Importers:
    def __init__(self) -> None:
        self.loading: list[bytes] = []
        """These are the modules that are being loaded. Each is imported by the one before it."""
        self._importers: defaultdict[bytes, set[bytes]] = defaultdict(set)

    def note(self, importer: bytes, name: bytes) -> None:
        """Records an import. One made by `import()` comes after its importer has loaded, and is left out."""
        if self.loading[-1:] == [importer]:
            self._importers[name].add(importer)

    def loaded_above(self, name: bytes) -> set[bytes]:
        """Returns the modules that are done loading and that import `name`, directly or through each other."""
        found: set[bytes] = set()
        unvisited = [name]
        while unvisited:
            new = self._importers[unvisited.pop()].difference(found, self.loading)
            found |= new
            unvisited += new
        return found
