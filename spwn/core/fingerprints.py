"""Recognises a secret in text without keeping the secret itself.

Output that an earlier run stored must still be masked after a restart, when that run's variables are gone. A
fingerprint is a secret's first three bytes, its length and its SHA-256: enough to find it, and not to recover it.
"""

import hashlib
from collections.abc import Mapping

from spwn.core.masking import Masks, mask

_ANCHOR_BYTES = 3


class Fingerprints:
    """Holds the fingerprints of some secrets, each with the mask for its secret."""

    def __init__(self, masks_by_fingerprint: Mapping[str, str] | None = None) -> None:
        self._by_shape: dict[tuple[bytes, int], dict[str, str]] = {}
        """The masks by digest, grouped by the first bytes and the length of their secrets."""
        self.add(masks_by_fingerprint or {})

    def add(self, masks_by_fingerprint: Mapping[str, str], *, shortest: int = 0) -> None:
        for fingerprint, shown in masks_by_fingerprint.items():
            anchor, length, digest = fingerprint.split()
            if int(length) >= shortest:
                self._by_shape.setdefault((bytes.fromhex(anchor), int(length)), {})[digest] = shown

    def found_in(self, content: bytes) -> dict[bytes, str]:
        """Gives the secrets in `content`, each with its mask."""
        found = {}
        for (anchor, length), masks in list(self._by_shape.items()):  # a sandbox's thread may be adding to it
            at = -1
            while (at := content.find(anchor, at + 1)) >= 0:
                if shown := masks.get(hashlib.sha256(candidate := content[at : at + length]).hexdigest()):
                    found[candidate] = shown
        return found

    def masks_in(self, text: str) -> Masks:
        found = self.found_in(text.encode(errors="replace")) if self._by_shape else {}
        return {secret.decode(errors="replace"): shown for secret, shown in found.items()}

    def mask(self, text: str) -> str:
        return mask(text, self.masks_in(text))

    def note(self, text: str, masks: Masks) -> dict[str, str]:
        """Adds the secrets from `masks` that appear in `text`, in all their encodings. Returns the new fingerprints."""
        held = {shown for secret, shown in masks.items() if secret in text}
        added = fingerprints_of({secret: shown for secret, shown in masks.items() if shown in held}) if held else {}
        self.add(added)
        return added


def fingerprints_of(masks: Masks) -> dict[str, str]:
    """Gives the masks, with a fingerprint in place of each secret."""
    return {_fingerprint(secret): shown for secret, shown in masks.items()}


def _fingerprint(secret: str) -> str:
    line = max(secret.encode(errors="surrogateescape").splitlines(), key=len)
    return f"{line[:_ANCHOR_BYTES].hex()} {len(line)} {hashlib.sha256(line).hexdigest()}"
