"""The one exception that reaches users. Foreign errors are translated into it where they arise."""

import errno

STORAGE_FAILURES = ("store", "commit-failed")
"""The error codes that a full disk causes. A turn that fails with one of them can be resumed."""

# difflib takes quadratic time, so only this many characters of a word are compared.
_COMPARED = 100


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
        """True if the work failed because its cluster node was lost. It can be retried from the last fetched state."""
        return self.code == "machine" and self.details.get("reason") == "lost"

    def to_json(self) -> dict[str, object]:
        return {"code": self.code, "message": self.message, **self.details}

    @classmethod
    def from_json(cls, fields: dict[str, object]) -> "SpwnError":
        details = dict(fields)
        return cls(str(details.pop("code")), str(details.pop("message")), **details)

    @classmethod
    def of(cls, error: BaseException) -> "SpwnError":
        """Converts any exception to one that can be shown to a user. An unexpected one has its traceback logged."""
        if isinstance(error, SpwnError):
            return error
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):  # which any write can meet
            return cls("store", f"cannot write {error.filename or 'a file'}: {error.strerror}; free some disk space")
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
