"""Creates the secrets that webhook senders sign their deliveries with."""

import base64
import hmac
import secrets
from pathlib import Path

from spwn.core.environment import Environment
from spwn.core.files import write_atomically
from spwn.core.home import Home

PREFIX = "whsec_"


def secret_for_github(home: Home, env: Environment) -> str:
    """Gives `GITHUB_WEBHOOK_SECRET`, or else a secret that is made once and kept, since GitHub has to be told it."""
    return env.get("GITHUB_WEBHOOK_SECRET") or _read_or_create(home.webhook_secret)


def secret_of_workflow(home: Home, project: str, workflow: str) -> str:
    """Returns the secret of a workflow's webhook.

    It is derived from one key, so the store need not hold it, and no workflow's secret reveals another's.
    """
    derived = hmac.digest(_read_or_create(home.webhook_key).encode(), f"{project}/{workflow}".encode(), "sha256")
    return PREFIX + base64.b64encode(derived).decode()


def _read_or_create(file: Path) -> str:
    """Returns the secret in `file`, first generating one if the file is missing or empty."""
    if not (file.exists() and file.read_bytes().strip()):
        write_atomically(file, secrets.token_hex(32).encode(), mode=0o600)
    return file.read_text(errors="replace").strip()
