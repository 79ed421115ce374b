"""What is said of a command line that does not parse."""

import pytest

from spwn.cli import suggestions
from spwn.cli.grammar import COMMANDS
from spwn.cli.main import _parse_arguments


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("start w", "did you mean 'spwn run'?"),
        ("show", "did you mean 'spwn session show'?"),
        ("session rm 1a", "did you mean 'spwn session delete'?"),
        ("secret get A", "did you mean 'spwn secret list'?"),
        ("hello", "`spwn --help` lists them"),
        ("token revoke", "choose from set, clear"),
        ("--json list", "options come after the command"),
    ],
)
def test_an_unknown_command_gets_what_was_meant_and_not_a_lookalike(words, said):
    assert said in suggestions.about_unknown_command(words.split())


@pytest.mark.parametrize(
    ("words", "stray", "said"),
    [
        ("run w", "--no_input", "the nearest is --no-input"),
        ("run w", "timeout=5", "an input is given as -i timeout=5"),
        ("run w", "-f", "the options of `spwn run` are --input, --id"),
        ("session new fix", "it", "put quotes around the whole PROMPT"),
        ("logs w", "1a2b", "WORKFLOW/ID"),
        ("sessions show", "show", "'spwn session show'"),
        ("session push 1a", "origin", "takes SESSION, and the options --remote"),
    ],
)
def test_a_stray_argument_gets_advice(words, stray, said):
    assert said in suggestions.about_stray_argument(words.split(), stray)


def test_a_token_on_the_command_line_is_not_shown_again():
    said = suggestions.about_stray_argument(["token", "set"], "ghp_CANARY")
    assert "history" in said and "CANARY" not in said


@pytest.mark.parametrize(("words", "code", "shown"), [("help run", 0, "--timeout"), ("session", 2, "interrupt")])
def test_help_is_given_when_it_is_asked_for_or_an_action_is_missing(capsys, words, code, shown):
    with pytest.raises(SystemExit) as leaving:
        _parse_arguments(words.split())
    assert leaving.value.code == code and shown in capsys.readouterr().out


def test_every_command_that_is_suggested_exists():
    assert suggestions._SYNONYMS.keys() - COMMANDS.keys() == {"--version"}
