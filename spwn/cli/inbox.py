"""This module handles the commands `emit`, `inbox` and `reply`."""

import json
from argparse import Namespace
from typing import Any

from spwn.cli.terminal import ago, err, out, read_input, report
from spwn.client.transport import Transport, segment
from spwn.core.errors import SpwnError


def emit(server: Transport, arguments: Namespace) -> int:
    text = read_input() if arguments.data == "-" else arguments.data
    try:
        data = None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SpwnError("invalid", f"the event's data is not JSON: {error}") from None
    event = {"workflow": arguments.name, "id": arguments.id, "event": arguments.event, "data": data}
    answer = server.request("POST", "/events", **event, eventId=arguments.event_id, source=arguments.source)
    if arguments.json:
        out.json(answer)
    else:
        outcome = ("green" if answer["ok"] else "red", answer["outcome"])
        out.line(answer["ref"], " ", outcome, f": {answer['why'] or answer['did']}")
    return int(not answer["ok"])


def listed(server: Transport, arguments: Namespace) -> None:
    """Prints the inbox's items, for `spwn inbox`."""
    items = server.request("GET", "/inbox", after=arguments.after, all=arguments.all or None)
    if arguments.json:
        return out.json(items)
    if not items:
        return err.line("Nothing waits for you.")
    names = {each["id"]: each["name"] for each in server.request("GET", "/projects")} if arguments.all else {}
    rows = [
        [
            ("bold", item["id"]),
            ("dim" if item["kind"] == "post" else "yellow", item["kind"]),
            *([names.get(item["project"], "-")] if arguments.all else []),
            item["run"] or "-",
            ago(item["at"]),
            item["text"] + _how_to_answer(item),
        ]
        for item in items
    ]
    out.table(["item", "kind", *["project"] * arguments.all, "run", "since", ""], rows)
    return err.line(("dim", "Answer with: spwn reply ITEM ANSWER")) if err.is_terminal else None


def reply(server: Transport, arguments: Namespace) -> None:
    item = server.request("POST", f"/inbox/{segment(arguments.item or '?')}/reply", answer=arguments.answer)
    report(arguments, item, f"{'Dismissed' if item['kind'] == 'post' else 'Answered'}: {item['text']}")


def _how_to_answer(item: dict[str, Any]) -> str:
    """Returns the options or the schema that an answer must fit, to follow the item's text."""
    if item["options"]:
        return f" [{' | '.join(item['options'])}]"
    return f" [JSON that fits {json.dumps(item['schema'], ensure_ascii=False)}]" if item["schema"] else ""
