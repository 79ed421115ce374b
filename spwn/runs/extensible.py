"""This module has the base of the parts of `meta` that may hold keys which spwn does not know."""

import re

from spwn.core.models import InputModel


class Extensible(InputModel):
    """A model that ignores unknown keys, so authors can add their own.

    A key that looks like a typo is still refused.
    """

    @classmethod
    def ignores_key(cls, key: str, known: list[str]) -> bool:
        import regex

        plain = re.sub(r"[_-]", "", key[:100].casefold())
        typos = {name: (len(name) > 4) + (len(name) > 7) for name in map(str.casefold, known)}
        return not any(
            sorted(plain) == sorted(name) or regex.fullmatch(f"(?:{name}){{e<={most}}}", plain)
            for name, most in typos.items()
        )
