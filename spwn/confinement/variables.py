"""Decides which of the user's variables a confined process inherits.

It is an allowlist, since any may hold a secret.
"""

import re

from spwn.core.masking import masks_for

CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE", "npm_config_cafile", "PIP_CERT", "CARGO_HTTP_CAINFO"),
    *("GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH"),
)

# Variables that name a writable folder (CARGO_HOME, GOPATH, a cache) are left out, so that the sandbox's home is used.
_ALLOWED = re.compile(
    "|".join(
        [
            r"PATH|SHELL|LANG|LANGUAGE|LC_[A-Z]+|LOCALE_ARCHIVE|TZ|TZDIR|TERM|COLORTERM|NO_COLOR|FORCE_COLOR|CI",
            r"GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|EMAIL",
            r"CC|CXX|AR|(C|CXX|CPP|LD)FLAGS|(LD_)?LIBRARY_PATH|CPATH|PKG_CONFIG_PATH|SOURCE_DATE_EPOCH",
            r"NIX_(CC|BINTOOLS)(_WRAPPER_\w+)?|NIX_(CFLAGS_COMPILE|LDFLAGS)",
            r"VIRTUAL_ENV|CONDA_(PREFIX|DEFAULT_ENV)|PYTHON(UNBUFFERED|DONTWRITEBYTECODE|UTF8|IOENCODING|HASHSEED)",
            r"(PY|RB|NOD)ENV_VERSION|(ASDF|MISE)_[A-Z]+_VERSION|ASDF_DIR",
            r"PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|(DEFAULT_)?TIMEOUT|RETRIES)",
            r"PIP_(DISABLE_PIP_VERSION_CHECK|BREAK_SYSTEM_PACKAGES)",
            r"UV_((EXTRA_)?INDEX_URL|(DEFAULT_)?INDEX|INDEX_STRATEGY|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|PYTHON)",
            r"NODE_ENV|NODE_USE_SYSTEM_CA|(?i:npm_config_(registry|strict_ssl))|YARN_(REGISTRY|NPM_REGISTRY_SERVER)",
            r"COREPACK_(NPM_REGISTRY|ENABLE_[A-Z_]+)",
            r"RUSTUP_TOOLCHAIN|RUSTFLAGS|RUST_BACKTRACE|CARGO_(REGISTRIES_\w+_INDEX|BUILD_JOBS)",
            r"GO(ROOT|PROXY|SUMDB|NOPROXY|NOSUMDB|PRIVATE|INSECURE|FLAGS|TOOLCHAIN|OS|ARCH|111MODULE)|CGO_ENABLED",
            r"(JAVA|MAVEN|M2|GRADLE)_HOME",
            *CERTIFICATE_VARIABLES,
        ]
    )
)
_LOGIN = re.compile(r"(?<=://)[^\s/]*@")  # a token often stands where the user's name would
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s,|]*")


def is_inherited(name: str, value: str) -> bool:
    return bool(_ALLOWED.fullmatch(name)) and without_logins(value) == value and not masks_for({name: value})


def without_logins(text: str) -> str:
    """Takes the user, the password and the query out of each URL in `text`."""
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))
