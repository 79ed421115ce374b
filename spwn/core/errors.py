"""The one exception that reaches users. Foreign errors are translated into it where they arise."""

STORAGE_FAILURES = ("store", "commit-failed")
"""The codes that a full disk gives. A turn that fails with one can be taken up again."""

_COMPARED = 100  # characters of a word, as difflib takes time in their square


class SpwnError(Exception):
    """An error says what happened, to what, and what to do next.

    `code` is an `ErrorCode` of `models.py`. In JavaScript, it and the `details` are properties of the error.
    """

    def __init__(self, code: str, message: str, **details: object) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = details

    @property
    def is_lost_machine(self) -> bool:
        """The work was on a node that has been lost. It can be done again, from the state that was last fetched."""
        return self.code == "machine" and self.details.get("reason") == "lost"

    def to_json(self) -> dict[str, object]:
        return {"code": self.code, "message": self.message, **self.details}

    @classmethod
    def from_json(cls, fields: dict[str, object]) -> "SpwnError":
        details = dict(fields)
        return cls(str(details.pop("code")), str(details.pop("message")), **details)

    @classmethod
    def of(cls, error: BaseException) -> "SpwnError":
        """Gives whatever was raised in a form fit to show. The traceback of a surprise goes to the server's log."""
        if isinstance(error, SpwnError):
            return error
        import logging

        logging.getLogger("spwn").error("unexpected failure", exc_info=error)
        return cls("internal", f"{type(error).__name__}: {error} (the details are in server.log in SPWN_HOME)")


def did_you_mean(word: str, known: list[str]) -> str:
    """Gives the end of a sentence about an unknown word: the nearest known one, or else all of them."""
    import difflib

    by_folded = {name[:_COMPARED].casefold(): name for name in known}
    if near := difflib.get_close_matches(word[:_COMPARED].casefold(), by_folded, n=1):
        return f"did you mean '{by_folded[near[0]]}'?"
    if not known:
        return "there are none"
    return f"choose from {some_of(known, 20)}"


def some_of(names: list[str], most: int = 10) -> str:
    """Lists names for a message, which stays short however many there are."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")
