"""This module says which locales ICU has, and what each of them uses. A `tag` is a BCP 47 language tag."""

import functools
import re
from ctypes import c_bool, c_char_p

from spwn.engine.intl import icu

_WITH_LEGACY_ALIASES = 2
_POSIX_LOCALE = re.compile(r"([a-z]{2,3})(?:[_-]([a-z]{4}))?(?:[_-]([a-z]{2}|\d{3}))?(?:[.@].*)?", re.IGNORECASE)


@functools.lru_cache(256)
def id_of(tag: str) -> bytes:
    """Returns ICU's own name for a locale."""
    return icu.ascii_from("uloc_forLanguageTag", tag.encode(), after=(None,)).encode()


def tag_of(posix_locale: str) -> str:
    """Returns the tag for a value of `LANG`, such as `de_DE.UTF-8`. For `C` and its like, that is American English."""
    found = _POSIX_LOCALE.fullmatch(posix_locale)
    return "-".join(filter(None, found.groups())) if found else "en-US"


def is_available(tag: str, for_collation: bool) -> bool:
    return tag in _available(for_collation)


def choices(tag: str, key: str) -> list[str]:
    """Lists the calendars (`ca`), numbering systems (`nu`) or collations (`co`) of a locale, with its default first."""
    if key == "nu":
        default = icu.Handle("unumsys_open", id_of(tag))
        return [icu.function("unumsys_getName", c_char_p)(default).decode(), *_systems_of_digits()]
    service, keyword = {"ca": ("ucal", b"calendar"), "co": ("ucol", b"collation")}[key]
    names = icu.names_from(f"{service}_getKeywordValuesForLocale", keyword, id_of(tag), False)
    return [icu.function("uloc_toUnicodeLocaleType", c_char_p)(keyword, name.encode()).decode() for name in names]


@functools.cache
def _available(for_collation: bool) -> set[str]:
    opener = ("ucol_openAvailableLocales",) if for_collation else ("uloc_openAvailableByType", _WITH_LEGACY_ALIASES)
    tags = {name.replace("_", "-") for name in icu.names_from(*opener)}
    return tags | {re.sub(r"-[A-Z][a-z]{3}-", "-", tag) for tag in tags}  # zh-Hant-TW is also zh-TW


@functools.cache
def _systems_of_digits() -> list[str]:
    is_algorithmic = icu.function("unumsys_isAlgorithmic", c_bool)
    names = icu.names_from("unumsys_openAvailableNames")
    return [name for name in names if not is_algorithmic(icu.Handle("unumsys_openByName", name.encode()))]
