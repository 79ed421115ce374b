"""What Apprise would send to the popular services, and what the settings may hold."""

import json
import re
from urllib.parse import unquote_plus

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from spwn.core.config import Settings
from spwn.core.errors import SpwnError
from spwn.notify import __main__ as program
from spwn.notify.markup import code_block, defuse_markup
from spwn.notify.message import Message, message_for
from spwn.notify.recipients import UrlRecipient
from spwn.notify.sender import Address
from spwn.store.inbox import Item

DISCORD, SLACK = f"discord://{'1' * 24}/{'t' * 64}", "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ"
FENCED = [DISCORD, f"{DISCORD}?format=markdown", "mmost://h/token", "rocket://web/token@h", "gchat://w/k/t"]
FENCED += [f"zulip://bot@team/{'a' * 32}"]
ESCAPED = [SLACK, f"{SLACK}?blocks=yes", "tgram://123456789:abcdefg_hijklmnop/1234", "workflows://h:443/1b1e/signature"]
OUTSIDE_TEXT = "<!channel> @everyone <@123> <at>Al</at> [safe](https://a.example) <b>bold</b>\n```\n# Heading\n"
MENTION = re.compile(r"@(everyone|here|123)|<!channel|<at>|]\(")


@pytest.fixture
def sent(monkeypatch):
    """The bodies of the requests, none of which leaves this process."""
    bodies = []

    def send(session, request, **options):
        text = request.body.decode() if isinstance(request.body, bytes) else request.body
        bodies.append(json.dumps(json.loads(text), ensure_ascii=False) if text[0] == "{" else unquote_plus(text))
        response = requests.Response()
        response.status_code, response._content = 200, b"ok" if "slack" in request.url else b'{"ok": true}'
        return response

    monkeypatch.setattr(requests.Session, "send", send)
    return bodies


@pytest.mark.parametrize("url", FENCED + ESCAPED)
def test_outside_text_mentions_nobody_and_is_cut_before_the_command_is(sent, url):
    program.send(url, Message("spwn in @here: a note", OUTSIDE_TEXT * 500, "Answer: spwn reply 1a ANSWER"))
    (body,) = sent
    assert not MENTION.search(body) and "…" in body
    if url in FENCED:
        _, inside, _ = body.split("```")
        assert "Heading" in inside and "spwn reply 1a ANSWER" in inside and '"fields"' not in body
    else:
        assert "<b>bold" not in body and "spwn reply 1a ANSWER" in body


@given(st.lists(st.sampled_from([*"@<!]([`~\n\r _a", "everyone", "channel", "at>", "```", "\x1b[0m"])).map("".join))
def test_no_text_makes_a_mention_or_leaves_its_fence(text):
    assert not MENTION.search(defuse_markup(text))
    assert [token.type for token in MarkdownIt().parse(code_block(defuse_markup(text)))] == ["fence"]


@pytest.mark.parametrize(
    ("fields", "last_line"),
    [
        ({"kind": "post"}, "Dismiss: spwn reply 1a ok"),
        ({"kind": "post", "closed_at": 1}, "Item 1a is no longer in the inbox"),
        ({"kind": "question", "deadline": 1}, "Item 1a is no longer in the inbox"),
        ({"kind": "question", "closed_at": 1, "answer": "1"}, "Item 1a has been answered"),
        ({"kind": "blocked"}, "Answer: spwn reply 1a ANSWER"),
        ({"kind": "blocked", "closed_at": 1}, None),
    ],
)
def test_an_item_that_has_left_the_inbox_is_sent_without_a_command_unless_it_was_an_agents(tmp_path, fields, last_line):
    item = Item(id="1a", project="p", run=None, text="Text", **fields)
    service = UrlRecipient(Address(SLACK, 1), None, Settings(tmp_path), None, None)
    assert (message_for(item, None, None).details if service.wants(item) else None) == last_line


def test_ordinary_text_is_left_as_it_is():
    text = "Mail al@example.com: Vec<T> is 3 < 4, see https://a.example/x_y and items[0]. Café?"
    assert defuse_markup(text) == text


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ('[notify]\nurls = [["slack://CANARY"]]', "it is a list of URLs"),
        ('[notify]\nurl = "slack://CANARY"', "did you mean 'urls'?"),
        ("[notify]\nurls = [slack://CANARY]", "line 2"),
        ('notify = "slack://CANARY"', "notify should be an object"),
        ('[notify]\nheartbeat = "hc-ping.com/CANARY"', "starts with https://"),
        ('[notify]\nheartbeat = ["https://CANARY"]', "it is one URL"),
        ('[notify]\nkinds = ["questions", "slack://CANARY"]', "did you mean 'question'?"),
        ("[webhooks]\nport = 0", "webhooks.port should be greater than or equal to 1"),
    ],
)
def test_a_mistake_in_the_settings_is_named_without_the_url(tmp_path, table, said):
    (file := tmp_path / "config.toml").write_text(table)
    with pytest.raises(SpwnError) as raised:
        Settings(file).reload()
    assert said in raised.value.message and "CANARY" not in raised.value.message
