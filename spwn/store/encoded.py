"""Keeps a secret out of the store when it is inside base64, as in a `Basic` header.

Such text is decoded, given references, encoded again and marked. A read undoes that with the secret's value as it is
then, which may have another length.
"""

import base64
import binascii
import hmac
import re
from collections.abc import Callable

# The letter of an escape in JSON, as in \n, is no part of the base64 that follows it.
_BASE64 = re.compile(r"(?<!\\)[A-Za-z\d+/]{22,}={,2}", re.ASCII)


class EncodedReferences:
    def __init__(self, salt: bytes) -> None:
        self._mark = f"***{hmac.digest(salt, b'base64', 'sha256')[:8].hex()}:base64:"
        self._marked = re.compile(rf"{re.escape(self._mark)}([A-Za-z\d+/=]+)\*\*\*")

    def put_in(self, text: str, replace_secrets: Callable[[str], str]) -> str:
        def marked(found: re.Match[str]) -> str:
            try:
                edited = _edited(found[0], replace_secrets)
            except binascii.Error:
                return found[0]
            can_be_undone = edited != found[0] and _edited(found[0], str) == found[0]
            return f"{self._mark}{edited}***" if can_be_undone else found[0]

        return _BASE64.sub(marked, text)

    def take_out(self, text: str, replace_references: Callable[[str], str]) -> str:
        # Marks are nested if a second secret in the same text was set after the text had been stored.
        while self._marked.search(text):
            text = self._marked.sub(lambda found: _edited(found[1], replace_references), text)
        return text


def _edited(encoded: str, edit: Callable[[str], str]) -> str:
    decoded = base64.b64decode(encoded).decode(errors="surrogateescape")
    return base64.b64encode(edit(decoded).encode(errors="surrogateescape")).decode()
