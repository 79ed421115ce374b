"""The exception with which any part of the gateway answers a request itself."""


class Refusal(Exception):
    """An HTTP error for the client. The sandbox sees its message, so that must never hold a key or a password."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.message = f"spwn: {message}"
