"""What the gateway needs to know about the session that it serves."""

from typing import Literal, NamedTuple, Protocol

from spwn.core.environment import Environment

Api = Literal["anthropic", "openai", "gemini"]

PLACEHOLDER = "confined-by-spwn"
"""What a confined agent is given in place of its key."""


class ModelAccess(NamedTuple):
    api: Api | None
    """The format to meter. With None, the key is added to every request, and nothing is metered."""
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
    """The gateway asks at each request, since the answers change while a sandbox lasts."""

    @property
    def env(self) -> Environment:
        """The person's variables, for their proxies and certificates."""

    @property
    def hosts(self) -> list[str]:
        """The hosts that may be reached, in the form of `permissions.fetch`."""

    @property
    def model(self) -> ModelAccess | None: ...

    def note_refusal(self, host: str) -> None:
        """`host` is written as the entry that would allow it."""

    def admit(self) -> "Charge":
        """Is called before each request for inference. Raises a `SpwnError` to refuse it."""


class Charge(Protocol):
    def __call__(self, metered: Metered) -> None:
        """Is called once for each admitted request that may have cost something, before the agent sees its end."""
