"""Which variables are masked, inherited and stored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spwn.core.environment import Environment, basic
from spwn.core.masking import mask_json


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("GITHUB_TOKEN", "12345678", "12345678"),
        ("MY_API_KEY", " 12345678\n", "12345678"),
        ("db_password", "hunter2hunter2", "hunter2hunter2"),
        ("PGPASSWORD", "correcthorsebattery", "correcthorsebattery"),
        (
            "AWS_SECRET_ACCESS_KEY",
            "/JalrXUtnFEMI/K7MDENG/bPxRfiCYzzzzzzzzzz",
            "/JalrXUtnFEMI/K7MDENG/bPxRfiCYzzzzzzzzzz",
        ),
        ("DATABASE_URL", "postgres://app:p%40ss-word1@host/app", "p%40ss-word1"),
        ("DATABASE_URL", "postgres://app:p%40ss-word1@host/app", "p@ss-word1"),
        ("SSH_KEY", "line 1\nline 2", "line 1\\nline 2"),
    ],
)
def test_a_secret_is_masked_by_its_variables_name(name, value, secret):
    assert Environment({name: value}).mask(f"a {secret} b {secret}") == f"a ***{name}*** b ***{name}***"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("A_TOKEN", "1234567"),
        ("MY_TOKEN_FILE", "/some/where"),
        ("KEY_PATH", "keys/deploy.pem"),
        ("DB_PASSWORD", "postgres"),
        ("KEYBOARD", "qwerty-123"),
        ("HOMEPAGE", "https://example.com:8080/a@b.example"),
    ],
)
def test_what_is_no_secret_is_left_alone(name, value):
    assert Environment({name: value}).mask(value) == value


def test_a_secret_that_contains_another_is_masked_whole():
    assert Environment({"A_KEY": "12345678", "B_KEY": "12345678-long"}).mask("12345678-long") == "***B_KEY***"


@given(st.text(), st.text(min_size=8))
def test_masked_json_is_still_json_and_has_no_secret(around, text):
    secret = f"1{text}1"
    mask = Environment({"A_KEY": secret}).mask
    written = json.dumps({"said": f"{around} {secret}", "number": 1}, ensure_ascii=False)
    found = json.loads(mask_json(written, mask))
    assert found["said"].endswith("***A_KEY***") and found["number"] == 1


def test_a_saved_or_found_token_is_masked_in_a_derived_environment_too():
    env = Environment({}, saved_token="saved-token")
    assert env.with_variables({"A": "1"}).mask("saved-token") == "***GITHUB_TOKEN***"
    env.hide_token("found-later")
    assert env.mask("saved-token found-later") == "***GITHUB_TOKEN*** ***GITHUB_TOKEN***"


def test_a_child_the_store_and_the_server_each_get_only_their_own_variables():
    variables = dict.fromkeys(("PATH", "https_proxy", "MY_API_KEY", "GH_TOKEN", "GIT_DIR", "PWD", "SPWN_AGENT"), "x")
    env = Environment(variables)
    assert env.for_child({"MORE": "y"}).keys() == {"PATH", "https_proxy", "MY_API_KEY", "SPWN_AGENT", "MORE"}
    assert env.for_store().keys() == {"PATH", "SPWN_AGENT"}
    assert basic(variables).keys() == {"PATH", "https_proxy"}
