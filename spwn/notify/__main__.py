"""This is the program of the process that sends notifications. It is the only one that imports Apprise.

Apprise takes most of a second to load, and blocks while it sends. In a process of its own, it delays nothing in the
server and can be ended. Its URLs come on standard input, where other users cannot see them, as one line of JSON each:

    ["check", URL]                       reads the URL
    ["send", URL, VARIABLES, MESSAGE]    sends a `Message`, by the proxies and certificates that VARIABLES name

Each is answered with ["done", []] or ["crashed", ERROR]. Apprise's own words may quote the URL, so none are passed on.
"""

import functools
import json
import logging
import os
import re
import sys

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat
from apprise.conversion import convert_between

from spwn.core.errors import SpwnError
from spwn.notify.markup import code_block, defuse_markup
from spwn.notify.message import Message

_LONGEST_TEXT = 1500
# With Apprise's default of 4 s, a service that is merely slow would be sent the message twice.
_ANSWER_SECONDS = 30
# These chat services render Markdown, and Apprise does not escape it for them, or does with backslashes that they show.
_NEEDS_A_FENCE = {"Discord", "Fluxer", "GoogleChat", "Guilded", "Mattermost", "RocketChat", "Ryver", "Zulip"}


@functools.lru_cache(maxsize=32)  # a service remembers its login, and when it last sent
def _service(url: str) -> NotifyBase:
    service = Apprise.instantiate(url, AppriseAsset(app_id="spwn", app_desc="spwn"))
    if service is None:
        advice = "compare it with the service's form at appriseit.com"
        if url.lower().startswith("http"):
            advice += ", or to post JSON to it, write json:// or jsons:// in place of http:// or https://"
        raise SpwnError("invalid", f"Apprise cannot use it: {advice}")
    if not re.search(r"[?&]rto=", url):
        service.socket_read_timeout = _ANSWER_SECONDS
    # Otherwise Apprise splits a Discord message at each line that starts with #, which breaks the code block.
    if _needs_a_fence(service) and hasattr(service, "fields"):
        service.fields = False
    return service


def _needs_a_fence(service: NotifyBase) -> bool:
    return type(service).__name__.removeprefix("Notify") in _NEEDS_A_FENCE


def send(url: str, message: Message) -> None:
    service = _service(url)
    given_as = NotifyFormat.MARKDOWN if _needs_a_fence(service) else NotifyFormat.TEXT
    title = defuse_markup(message.title)
    body = _body_that_fits(message, service, given_as, service.body_maxlen - len(title) - 20)
    with Apprise(service).notify(body, title, body_format=given_as, log_level=logging.WARNING) as result:
        if not result:
            raise SpwnError("http", _why(" ".join(entry.message for entry in result.logs())))


def _body_that_fits(message: Message, service: NotifyBase, given_as: NotifyFormat, room: int) -> str:
    """Returns the body, with its text shortened until the service will accept it and not truncate the reply command."""
    length = _LONGEST_TEXT
    while True:
        text = message.text if len(message.text) <= length else f"{message.text[:length]}…"
        body = defuse_markup(f"{text}\n\n{message.details}")
        body = code_block(body) if given_as == NotifyFormat.MARKDOWN else body
        as_sent = convert_between(given_as, service.resolve_format(given_as), body)  # type: ignore[no-untyped-call]
        if not length or len(as_sent) <= room:
            return body
        length = length * 9 // 10


def _why(logged: str) -> str:
    if status := re.search(r"error=(\d{3})\b", logged):
        return f"the service answered with status {status[1]}"
    return "the service could not be reached" if "connection" in logged.lower() else "the service did not take it"


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        job, url, *rest = json.loads(line)
        answer: list[object] = ["done", []]
        try:
            _service(url)
            if job == "send":
                os.environ.clear()
                os.environ.update(rest[0])
                send(url, Message(*rest[1]))
        except SpwnError as error:
            answer = ["crashed", error.to_json()]
        except Exception as error:
            answer = ["crashed", SpwnError("internal", f"Apprise failed with a {type(error).__name__}").to_json()]
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
