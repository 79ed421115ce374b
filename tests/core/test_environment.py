"""Which variables are masked, inherited and stored."""

import pytest

from spwn.core.environment import Environment, basic


@pytest.mark.parametrize(
    ("variables", "text", "masked"),
    [
        ({"GITHUB_TOKEN": "12345678"}, "a 12345678 b 12345678", "a *** b ***"),
        ({"MY_API_KEY": " 12345678\n"}, "12345678.", "***."),
        ({"A_TOKEN": "12345678", "B_TOKEN": "12345678-long"}, "12345678-long", "***"),
        ({"A_TOKEN": "1234567"}, "1234567", "1234567"),
        ({"MY_TOKEN_FILE": "/some/where"}, "/some/where", "/some/where"),
    ],
)
def test_tokens_and_keys_are_masked_whole_unless_they_are_short(variables, text, masked):
    assert Environment(variables).mask(text) == masked


def test_a_saved_or_hidden_secret_is_masked_in_a_derived_environment_too():
    env = Environment({}, saved_token="saved-token")
    env.hide("found-later")
    assert env.with_variables({"A": "1"}).mask("saved-token found-later") == "*** ***"


def test_a_child_the_store_and_the_server_each_get_only_their_own_variables():
    variables = dict.fromkeys(("PATH", "https_proxy", "MY_API_KEY", "GH_TOKEN", "GIT_DIR", "PWD", "SPWN_AGENT"), "x")
    env = Environment(variables)
    assert env.for_child({"MORE": "y"}).keys() == {"PATH", "https_proxy", "MY_API_KEY", "SPWN_AGENT", "MORE"}
    assert env.for_store().keys() == {"PATH", "SPWN_AGENT"}
    assert basic(variables).keys() == {"PATH", "https_proxy"}


@pytest.mark.parametrize(
    ("later", "kept"),
    [
        ({}, {"GH_TOKEN", "GITHUB_API_URL", "MY_A"}),
        ({"GH_TOKEN": "old"}, {"GITHUB_API_URL", "MY_A"}),
        ({"MY_B": "new"}, {"GH_TOKEN", "GITHUB_API_URL", "MY_A"}),
        ({"GITHUB_API_URL": "new"}, {"MY_A"}),
        ({"GH_TOKEN": "new"}, {"MY_A"}),
    ],
)
def test_a_key_and_its_servers_address_are_replaced_together(later, kept):
    env = Environment(dict.fromkeys(("GH_TOKEN", "GITHUB_API_URL", "MY_A"), "old"))
    assert env.updated_by(later) == dict.fromkeys(kept, "old") | later
