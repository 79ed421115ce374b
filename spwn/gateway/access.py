"""What the gateway needs to know about the session that it serves."""

from typing import Literal, NamedTuple, Protocol

from spwn.core.environment import Environment

Api = Literal["anthropic", "openai", "gemini"]

PLACEHOLDER = "confined-by-spwn"
"""What a confined agent is given in place of its key."""


class ModelAccess(NamedTuple):
    api: Api | None
    """The provider's API. If it is None, the key is added to every request and nothing is metered."""
    url: str
    """The model's real address, as the agent would have been given it, such as `https://api.openai.com/v1`."""
    key: str


class Metered(NamedTuple):
    """What one request to the model has cost."""

    model: str
    tokens: int
    usd: float
    has_known_price: bool


class Access(Protocol):
    """One session's permissions. The gateway reads them at each request, since they can change while a sandbox runs."""

    @property
    def env(self) -> Environment:
        """The user's variables, for their proxy and certificate settings."""

    @property
    def hosts(self) -> list[str]:
        """The hosts that may be reached, in the form of `permissions.fetch`."""

    @property
    def model(self) -> ModelAccess | None: ...

    def note_refusal(self, host: str) -> None:
        """Records that a host was refused. `host` is written as the `confine.network` entry that would allow it."""

    def admit(self) -> "Charge":
        """Checks the budget before each inference request, and raises a `SpwnError` to refuse it."""


class Charge(Protocol):
    def __call__(self, metered: Metered) -> None:
        """Records the cost of an admitted request.

        It is called at most once, before the agent sees the response end.
        """
