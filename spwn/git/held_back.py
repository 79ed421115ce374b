"""This module picks the new files that an automatic commit leaves out, since its branch may later be published."""

import re
import stat
from pathlib import Path

from spwn.core.limits import MB

_LARGEST = 50 * MB
_SECRET_NAME = re.compile(r"\.env(\..+)?|id_(rsa|dsa|ecdsa|ed25519)|.+\.(p12|pfx|ppk)", re.IGNORECASE)
_SAMPLE_NAME = re.compile(r".+\.(example|sample|template|dist|defaults)", re.IGNORECASE)
# A key's header counts only at the start of a line, or of a JSON value as in a cloud service's key file, so that code
# which mentions the header is not taken for a key.
_PRIVATE_KEY = re.compile(rb'(^|^\xef\xbb\xbf|"private_key": *")-----BEGIN [A-Z ]*PRIVATE KEY', re.MULTILINE)
_HEAD_BYTES = 16 << 10


def is_held_back(path: Path) -> bool:
    """Returns whether a new path looks like a secret, is a very large file, or is a nested repository."""
    try:
        found = path.lstat()
        # A folder is a nested repository, of which git would record only a commit's id.
        if stat.S_ISDIR(found.st_mode):
            return True
        if not stat.S_ISREG(found.st_mode):
            return False
        if found.st_size > _LARGEST or (_SECRET_NAME.fullmatch(path.name) and not _SAMPLE_NAME.fullmatch(path.name)):
            return True
        with path.open("rb") as file:
            return _PRIVATE_KEY.search(file.read(_HEAD_BYTES)) is not None
    except OSError:
        return False  # the file has gone, or else git will report why it cannot be read
