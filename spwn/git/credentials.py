"""This module recognises credentials, by a file's name and by its content. It runs no git."""

import re
from collections.abc import Iterable
from posixpath import basename

from spwn.core.masking import could_be_a_secret

_ALWAYS_SECRET = re.compile(
    r"\.env(\..+)?|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(p12|pfx|ppk|kdbx|tfstate(\..+)?)|\.vault-token|master\.key"
    r"|\.git-credentials|\.pgpass|\.htpasswd",
    re.IGNORECASE,
)
_SAMPLE = re.compile(r".+\.(example|sample|template|dist|defaults)", re.IGNORECASE)
# These files are settings too, so they are secret only if they assign a credential.
_MAY_BE_SECRET = re.compile(
    r"(.*/)?([._]netrc|\.(envrc|npmrc|yarnrc(\.yml)?|pypirc|dockercfg|s3cfg|boto|my\.cnf|terraformrc|dev\.vars|env(\..+)?)"
    r"|\.?credentials(\.\w+)*|\.?secrets\.(ya?ml|toml|json)|auth\.json|kubeconfig|nuget\.config|gradle\.properties"
    r"|[^/]+\.(tfvars|env)|\.docker/config\.json|\.kube/config|\.bundle/config|\.m2/settings\.xml|gh/hosts\.yml)",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(
    rb"""(?:token|secret|passw(?:or)?d|auth|key|key-data)["']?(?:[ \t]*[=:>][ \t]*|[ \t]+)["']?([^\s"'<]++)"""
    rb"|://[^\s:/@]*:([^\s/@]++)@",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(rb"[$%{\[(`=]|.*(?i:your|example|changeme|xxxx|\*\*\*|://)")
_TOKENS = {
    b"gh": rb"gh[pousr]_[A-Za-z0-9]{36}",
    b"github_pat_": rb"github_pat_\w{82}",
    b"glpat-": rb"glpat-[\w-]{20}",
    b"npm_": rb"npm_[A-Za-z0-9]{36}",
    b"pypi-AgE": rb"pypi-AgE[\w-]{50,}",
    b"sk-": rb"sk-(?:ant|proj)-[\w-]{80,}",
    b"sk_live_": rb"sk_live_[A-Za-z0-9]{24,}",
    b"xox": rb"xox[bp]-\d{10,}-[\w-]{24,}",
}
_LEAST_DISTINCT = 16  # characters in a real token; one that a test has made up tends to repeat a few
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(rb"[A-Za-z0-9+/]{40,}")
_KEY_BYTES = 16 << 10


def has_a_secret_name(path: str) -> bool:
    name = basename(path)
    return bool(_ALWAYS_SECRET.fullmatch(name)) and not _SAMPLE.fullmatch(name)


def found_in(path: str, content: bytes, secrets: Iterable[str]) -> set[bytes]:
    """Returns the credentials in a file, each as one line that tells it from any other. `secrets` are known values."""
    known = (secret.encode(errors="surrogateescape") for secret in secrets)
    found = {max(secret.splitlines(), key=len) for secret in known if secret in content}
    for start, pattern in _TOKENS.items():
        if start in content:
            found.update(token for token in re.findall(pattern, content) if len(set(token)) >= _LEAST_DISTINCT)
    if _MAY_BE_SECRET.fullmatch(path) and not _SAMPLE.fullmatch(path):
        assigned = (value or password for value, password in _ASSIGNMENT.findall(content))
        found.update(
            each for each in assigned if not _PLACEHOLDER.match(each) and could_be_a_secret(each.decode("latin"))
        )
    return found | set(filter(None, (_key_after(header) for header in _PRIVATE_KEY.finditer(content))))


def _key_after(header: re.Match[bytes]) -> bytes | None:
    """Returns the last whole line of a private key, since the first ones are alike in all keys of a kind.

    A header with no key after it counts only at the start of a line or of a cloud service's JSON value, so that code
    which mentions the header is not taken for a key.
    """
    content, start, end = header.string, header.start(), header.end()
    body, has_end, _ = content[end : end + _KEY_BYTES].partition(b"-----END")
    if has_end and (lines := _KEY_LINE.findall(body)):
        return bytes(lines[-1])
    before = content[max(start - 20, 0) : start].removeprefix(b"\xef\xbb\xbf")
    return header[0] if not before or re.search(rb'(\n|"private_key": *")\Z', before) else None
