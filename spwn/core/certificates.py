"""Decides which certificate authorities an HTTPS request trusts.

Importing this module and calling it are both slow, so callers do so off the event loop.
"""

import contextlib
import ssl
import sys
from pathlib import Path

import httpx

from spwn.core.errors import SpwnError
from spwn.core.network import Route

# A Python that brings its own OpenSSL, as conda's does, does not know where the system keeps its authorities.
_SYSTEM_STORES = ("/etc/ssl/certs", "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")


def trusted_on(route: Route) -> ssl.SSLContext:
    """Trusts the authorities that the route names, and only those. If it names none, trusts the system's."""
    if not route.uses_tls:
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not (route.certificate_file or route.certificate_folder):
        return _trusted_by_system()
    try:
        return ssl.create_default_context(cafile=route.certificate_file, capath=route.certificate_folder)
    except OSError as error:
        why = f"cannot read the certificates in SSL_CERT_FILE, {route.certificate_file}: {error.strerror}"
        raise SpwnError("invalid", why) from None


def _trusted_by_system() -> ssl.SSLContext:
    """Trusts the keychain on macOS. Elsewhere, trusts the system's certificate files as well as httpx's bundle.

    On Linux, truststore would follow the server's own `SSL_CERT_FILE`, and read the store again for each connection.
    """
    if sys.platform == "darwin":
        import truststore

        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context, built_in = httpx.create_ssl_context(trust_env=False), ssl.get_default_verify_paths()
    for store in {Path(each).resolve() for each in (built_in.openssl_cafile, built_in.openssl_capath, *_SYSTEM_STORES)}:
        with contextlib.suppress(OSError):  # no system has all of them
            if store.is_dir():
                context.load_verify_locations(capath=store)
            else:
                context.load_verify_locations(cafile=store)
    return context
