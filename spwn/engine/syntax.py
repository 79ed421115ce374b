"""Finds the line of a syntax error in a regular expression, for which QuickJS reports no position."""

from bisect import bisect_left

import _quickjs

from spwn.engine.native import new_context


def locate_syntax_error(code: str) -> tuple[int, str] | None:
    """Returns the line and message of a module's first syntax error, or None if QuickJS itself reports its position.

    The line is found by bisection: it is the end of the shortest prefix of the module that gives the same error.
    """
    context, lines = new_context(), code.split("\n")

    def complaint(count: int) -> str | None:
        try:
            # The last line is an error too, so that nothing is ever run.
            context.module("\n".join([*lines[:count], "\\"]).replace("\0", " "))
        except _quickjs.JSException as error:
            message, _, stack = str(error).partition("\n")
            if message.startswith("SyntaxError: ") and "<input>" not in stack:
                return message.removeprefix("SyntaxError: ")
        return None

    if (message := complaint(len(lines))) is None:
        return None
    return bisect_left(range(len(lines)), True, key=lambda count: complaint(count) == message), message
