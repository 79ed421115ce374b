"""This module orders text, changes its letter case and joins it into lists, by the rules of a locale."""

import ctypes
import functools
from ctypes import c_char_p, c_int

from spwn.engine.intl import icu
from spwn.engine.intl.locales import id_of

_ALTERNATE_HANDLING, _SHIFTED = 1, 20
_CASE_FIRST, _CASES = 2, {16: "false", 24: "lower", 25: "upper"}
_LIST_TYPES = ("conjunction", "disjunction", "unit")
_WIDTHS = ("long", "short", "narrow")


def sort_key(tag: str, text: str) -> str:
    """Returns a key for `text`. Keys are in plain order when their texts are in the locale's order."""
    write, arguments = icu.function("ucol_getSortKey"), (_collator(tag), *icu.utf16(text))
    key = ctypes.create_string_buffer(write(*arguments, None, 0))
    write(*arguments, key, len(key))
    return key.value.decode("latin-1")


def collation_defaults(tag: str) -> dict[str, object]:
    """Returns the options of `Intl.Collator` whose defaults depend on the locale."""
    collator = _collator(tag)
    return {
        "ignorePunctuation": icu.call("ucol_getAttribute", collator, _ALTERNATE_HANDLING) == _SHIFTED,
        "caseFirst": _CASES[icu.call("ucol_getAttribute", collator, _CASE_FIRST)],
    }


def change_case(tag: str, text: str, to_upper: bool) -> str:
    return icu.text_from("u_strToUpper" if to_upper else "u_strToLower", after=(*icu.utf16(text), id_of(tag)))


def format_list(tag: str, kind: str, width: str, items: list[str]) -> str:
    formatter = icu.Handle("ulistfmt_openForType", id_of(tag), _LIST_TYPES.index(kind), _WIDTHS.index(width))
    encoded = [icu.utf16(item) for item in items]
    texts = (c_char_p * len(encoded))(*(text for text, _ in encoded))
    lengths = (c_int * len(encoded))(*(length for _, length in encoded))
    return icu.text_from("ulistfmt_format", formatter, texts, lengths, len(encoded))


@functools.lru_cache(32)
def _collator(tag: str) -> icu.Handle:
    """Returns a collator. All its options are in the tag, as in `de-u-kn-true-ks-level1`."""
    return icu.Handle("ucol_open", id_of(tag))
