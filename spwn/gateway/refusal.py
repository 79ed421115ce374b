"""The way in which any part of the gateway ends a request with an answer of its own."""


class Refusal(Exception):
    """The message is shown to whatever made the request, so it never holds a key or a proxy's password."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = f"spwn: {message}"
