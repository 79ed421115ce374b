"""Interprets a key press sent to a session, named as in tmux, as if the session were a terminal program."""

import re

from spwn.core.errors import SpwnError
from spwn.sessions.principal import Principal
from spwn.sessions.session import Session

_NAMED = "up|down|left|right|enter|escape|b?tab|b?space|home|end|ic|insert|dc|delete|[np]page|page(up|down)|pg(up|dn)"
_KEY = re.compile(rf"([cms]-)*(\^?.|{_NAMED}|f(1[0-2]|[1-9])|kp([\d/*+.-]|enter))")
_SAME_AS = {
    "c-m": "enter",
    "kpenter": "enter",
    "c-[": "escape",
    "c-c": "escape",
    "^c": "escape",
    "c-i": "tab",
    "s-tab": "btab",
}
_MOVES = {"up": -1, "btab": -1, "down": 1, "tab": 1}
_YES_OR_NO = {"y": "allow", "n": "deny"}
_DIGITS = tuple("123456789")


async def press(session: Session, principal: Principal, named: str) -> None:
    if not _KEY.fullmatch(key := _SAME_AS.get(named.lower(), named.lower())):
        raise SpwnError("invalid", f"unknown key '{named}': give a character, or a name such as Enter, Escape or Down")
    if session.request and _answer_with(key, session):
        return
    draft = session.row.draft
    if key == "escape":
        await session.interrupt(principal)
    elif key == "enter":
        if draft.strip():
            await session.type_in(principal, "")
    elif key in ("bspace", "c-u"):
        session.row.draft = draft[:-1] if key == "bspace" else ""
        await session.save()
    # A lone digit was meant to pick a choice.
    elif key == "space" or (len(named) == 1 and (draft or key not in _DIGITS)):
        await session.add_to_draft(" " if key == "space" else named)
    else:
        principal.log("debug", f"session {session.row.short_id}: the key {named} does nothing here")


def _answer_with(key: str, session: Session) -> bool:
    """Applies a key to the open request. Returns False if the key is part of typing an answer instead."""
    exchange, request = session.exchange, session.request
    assert exchange and request
    is_typing = request.kind == "question" and bool(session.row.draft.strip())
    if key == "escape":
        session.answer("deny")
    elif key in _MOVES:
        exchange.selected = max(0, min(exchange.selected + _MOVES[key], len(request.options) - 1))
    elif request.kind == "permission" and key in _YES_OR_NO:
        session.answer(_YES_OR_NO[key])
    elif not is_typing and (key == "enter" or (key in _DIGITS and request.options)):
        if (number := exchange.selected if key == "enter" else int(key) - 1) >= len(request.options):
            raise SpwnError("invalid", f"there is no choice {number + 1}: the agent offers {len(request.options)}")
        exchange.answer(request.options[number])
    else:
        return request.kind == "permission"
    return True
