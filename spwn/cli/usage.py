"""This module handles `spwn usage`."""

from argparse import Namespace

from spwn.cli.terminal import Piece, err, out
from spwn.client.transport import Transport


def show(server: Transport, arguments: Namespace) -> None:
    given = {"by": arguments.by, "since": arguments.since, "all": arguments.all}
    found = server.request("GET", "/usage", **given)
    if arguments.json:
        return out.json(found)
    if not found:
        where = "" if arguments.all else " in this project. --all adds the others"
        return err.line(f"No agent has worked{f' since {arguments.since}' if arguments.since else ''}{where}.")
    rows = [_row(each["group"] or "(none)", [each]) for each in found]
    total = [_row(("bold", "total"), found)] if out.is_terminal and len(found) > 1 else []
    out.table([arguments.by or "workflow", "turns", "tokens", "usd"], rows + total)
    if unpriced := sum(each["unpricedTurns"] for each in found):
        err.line(("dim", f"usd leaves out {unpriced:,} turn{'s' * (unpriced > 1)} whose agent reported no cost."))
    return None


def _row(group: Piece, parts: list[dict[str, int]]) -> list[Piece]:
    turns, tokens, usd = (sum(each[name] or 0 for each in parts) for name in ("turns", "tokens", "usd"))
    is_priced, digits = any(each["usd"] is not None for each in parts), "," if out.is_terminal else ""
    cost = f"{usd:{digits}.{4 if 0 < usd < 0.1 else 2}f}" if is_priced else "-"
    return [group, f"{turns:{digits}}", f"{tokens:{digits}}", cost]
