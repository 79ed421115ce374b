"""Recognizes credentials by a file's name and content, so that spwn's commits can leave them out. It runs no git."""

import re
from collections.abc import Iterator
from posixpath import basename

from spwn.core.fingerprints import Fingerprints
from spwn.core.masking import could_be_a_secret

_ALWAYS_SECRET = re.compile(
    r"\.env(\..+)?|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|.+\.(p12|pfx|ppk|kdbx|tfstate(\..+)?)|\.vault-token|master\.key"
    r"|\.git-credentials|\.pgpass|\.htpasswd",
    re.IGNORECASE,
)
_SAMPLE = re.compile(r".+\.(example|sample|template|dist|defaults)", re.IGNORECASE)
# These files also hold ordinary settings, so they are secret only if they assign a credential.
_TOOLS_SETTINGS = re.compile(
    r"(.*/)?([._]netrc|\.(envrc|npmrc|yarnrc(\.yml)?|pypirc|dockercfg|s3cfg|boto|my\.cnf|terraformrc|dev\.vars)"
    r"|\.env(\..+)?|\.?credentials(\.toml|\.tfrc\.json)?|kubeconfig|\.docker/config\.json|\.kube/config"
    r"|\.bundle/config|\.m2/settings\.xml|gh/hosts\.yml)",
    re.IGNORECASE,
)
# These files are often a project's own data, so only a value that looks random counts.
_MAYBE_DATA = re.compile(
    r"(.*/)?(\.?(credentials|secrets|auth)\.(ya?ml|toml|json)|gradle\.properties|[^/]+\.(tfvars|env))", re.IGNORECASE
)
_ASSIGNMENT = re.compile(
    rb"(?P<word>token|secret|pass(?:word|wd)?|auth|key)"
    rb"(?:[_-](?!url|uri|host|domain|file|path|dir|name|user|id|type|endpoint)[a-z\d]{1,20}){,3}"
    rb"""["']?(?:[ \t]*+[=:>][ \t]*+|[ \t]++|(?<=password)\s++)["']?(?P<value>[^\s"'<]++)"""
    rb"|://[^\s:/@]*:(?P<password>[^\s/@]++)@",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(rb"[$%{\[(`=]|.*(?i:your|example|changeme|xxxx|\*\*\*|://)")
_LOOKS_RANDOM = re.compile(rb"(?=.*\d)(?=.*[A-Za-z])[!-~]{12,}")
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
_LONG_ENOUGH_ALONE = 32
_LEAST_DISTINCT = 16  # distinct characters in a real token; a test's made-up token tends to repeat a few
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_KEY_LINE = re.compile(rb"[A-Za-z0-9+/]{40,}")
_KEY_BYTES = 16 << 10


def has_a_secret_name(path: str) -> bool:
    name = basename(path)
    return bool(_ALWAYS_SECRET.fullmatch(name)) and not _SAMPLE.fullmatch(name)


def found_in(path: str, content: bytes, secrets: Fingerprints) -> set[bytes]:
    """Returns the credentials in a file. Each is a single line, so that `git grep` can search for it."""
    found = {*secrets.found_in(content), *_assigned_in(path, content)}
    for start, pattern in _TOKENS.items():
        if start in content:
            found.update(token for token in re.findall(pattern, content) if len(set(token)) >= _LEAST_DISTINCT)
    return found | set(filter(None, (_key_after(header) for header in _PRIVATE_KEY.finditer(content))))


def _assigned_in(path: str, content: bytes) -> Iterator[bytes]:
    is_data = bool(_MAYBE_DATA.fullmatch(path))
    if _SAMPLE.fullmatch(path) or not (is_data or _TOOLS_SETTINGS.fullmatch(path)):
        return
    for found in _ASSIGNMENT.finditer(content):
        value, is_vague = found["value"] or found["password"], is_data or (found["word"] or b"").lower() == b"key"
        is_real = could_be_a_secret(value.decode("latin")) and not _PLACEHOLDER.match(value)
        if is_real and (not is_vague or _LOOKS_RANDOM.fullmatch(value) or len(value) >= _LONG_ENOUGH_ALONE):
            yield value


def _key_after(header: re.Match[bytes]) -> bytes | None:
    """Returns the last whole line of the private key after `header`. The first lines are alike in all keys of a kind.

    A header with no key after it counts only at the start of a line or of a cloud service's JSON value, so that code
    which mentions the header is not taken for a key.
    """
    content, start, end = header.string, header.start(), header.end()
    body, has_end, _ = content[end : end + _KEY_BYTES].partition(b"-----END")
    if has_end and (lines := _KEY_LINE.findall(body)):
        return bytes(lines[-1])
    if has_end and not re.search(rb"(?m)^\s*[A-Za-z0-9+/=]+\s*$", body):  # a placeholder, such as "..."
        return None
    before = content[max(start - 20, 0) : start].removeprefix(b"\xef\xbb\xbf")
    return header[0] if not before or re.search(rb'(\n|"private_key": *")\Z', before) else None
