"""Which files are known for credentials, by name and by content."""

import pytest

from spwn.core.fingerprints import Fingerprints, fingerprints_of
from spwn.git.credentials import found_in, has_a_secret_name

KEY = "-----BEGIN RSA PRIVATE KEY-----"
TOKEN = "Zq81mPx0Lw7Rt5Yk3Vb9Nc2Hd4Fg6JsAeUoI"


@pytest.mark.parametrize(
    ("name", "is_secret"),
    [
        *((name, True) for name in (".env", "a/.ENV.local", "id_ed25519", "site.p12", "terraform.tfstate.backup")),
        *((name, False) for name in (".env.example", ".envrc", "id_rsa.pub", "env.py", ".npmrc")),
    ],
)
def test_a_secret_is_known_by_its_name(name, is_secret):
    assert has_a_secret_name(name) == is_secret


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("file", KEY),
        ("file", f"\ufeff{KEY}"),
        ("file", f"Bag Attributes\n{KEY}"),
        ("file", f'{{"private_key": "{KEY}'),
        ("a.py", f'KEY = "{KEY}\\n{TOKEN * 2}\\n-----END RSA PRIVATE KEY-----"'),
        ("a.py", f"token = 'ghp_{TOKEN}'"),
        ("a.py", "key = 'the-runs-own-1'"),
        (".npmrc", f"//registry.example.com/:_authToken={TOKEN}"),
        ("a/.netrc", f"machine example.com login me password {TOKEN}"),
        (".envrc", f'export SERVICE_API_KEY="{TOKEN}"'),
        (".envrc", f"export DATABASE_URL=postgres://app:{TOKEN}@db/app"),
        (".envrc", f"export SECRET_KEY_BASE={TOKEN}"),
        (".envrc", "export DB_PASS=hunter2hunter2"),
        (".netrc", f"machine example.com\npassword\n{TOKEN}"),
        ("prod.tfvars", f'api_token = "{TOKEN}"'),
        (".aws/credentials", f"aws_secret_access_key = {TOKEN}"),
        (".docker/config.json", f'{{"auths": {{"r": {{"auth": "{TOKEN}"}}}}}}'),
    ],
)
def test_a_credential_is_known_by_its_content(name, text):
    assert found_in(name, text.encode(), Fingerprints(fingerprints_of({"the-runs-own-1": "***KEY***"})))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", f'HEADER = "{KEY}"'),
        ("README.md", f"{KEY}\n...\n-----END RSA PRIVATE KEY-----"),
        ("credentials.py", 'token = os.environ["API_TOKEN_2"]'),
        ("es/auth.json", '{"password": "Contraseña"}'),
        ("secrets.yaml", "key: database-url"),
        (".envrc", "export PARTITION_KEY=customer_id AUTH_DOMAIN=dev1.auth0.test"),
        ("file", "-----BEGIN PUBLIC KEY-----"),
        ("a.py", f"token = 'ghp_{'a1' * 18}'; password = '{TOKEN}'"),
        (".npmrc", "registry=https://registry.example.com/\nalways-auth=true\n//r/:_authToken=${NPM_TOKEN}"),
        (".envrc", "use flake\nexport DB_PASSWORD=postgres\nexport API_KEY=your-key-here"),
    ],
)
def test_ordinary_work_is_no_credential(name, text):
    assert not found_in(name, text.encode(), Fingerprints(fingerprints_of({"the-runs-own-1": "***KEY***"})))
