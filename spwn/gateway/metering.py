"""This module charges one request for inference: by the provider's figures, and by estimate where they are missing."""

import asyncio
from typing import NamedTuple

from spwn.core.threads import in_thread
from spwn.core.waiting import shielded
from spwn.gateway import prices
from spwn.gateway.access import Charge, Metered
from spwn.gateway.endpoints import Dialect
from spwn.gateway.inference import Fields, Inference
from spwn.gateway.usage import Tally

_LONGEST_NAME = 200


class _Words(NamedTuple):
    """How genai-prices names a dialect, and how that dialect names its figures."""

    provider: str
    flavor: str
    usage: str
    input: str
    output: str


_WORDS: dict[Dialect, _Words] = {
    "messages": _Words("anthropic", "default", "usage", "input_tokens", "output_tokens"),
    "responses": _Words("openai", "responses", "usage", "input_tokens", "output_tokens"),
    "chat": _Words("openai", "chat", "usage", "prompt_tokens", "completion_tokens"),
    "gemini": _Words("google", "default", "usageMetadata", "promptTokenCount", "candidatesTokenCount"),
}


class Meter:
    def __init__(self, request: Inference, url: str, charge: Charge) -> None:
        self.request = request
        self.tally = Tally(request.dialect)
        self.may_have_cost = False
        """True from when the request is sent, unless the provider turns it down."""
        self._url = url
        self._charge = charge
        self._words = _WORDS[request.dialect]
        self._charging: asyncio.Task[None] | None = None

    async def settle(self) -> None:
        """Charges for what has passed so far. It does so once, however often it is called, and even if cancelled."""
        self._charging = self._charging or asyncio.create_task(self._charge_once())
        await shielded(self._charging)

    async def _charge_once(self) -> None:
        tally = self.tally
        tally.finish()
        has_failed_at_once = tally.has_failed and not tally.usage and not tally.output_seen
        if self.may_have_cost and not has_failed_at_once:
            self._charge(await in_thread(prices, self._price))

    def _price(self) -> Metered:
        words, tally, figures = self._words, self.tally, self._figures()
        usage = prices.read_usage(words.provider, words.flavor, {words.usage: figures})
        usage = usage or prices.plain_usage(figures[words.input], figures[words.output])
        model = (tally.model or self.request.model or "unknown")[:_LONGEST_NAME]
        terms = {"service_tier": tally.service_tier, "speed": figures.get("speed")}
        stated = {name: value for name, value in terms.items() if isinstance(value, str)}
        return prices.price(usage, model, self._url, stated)

    def _figures(self) -> Fields:
        """Gives the provider's figures, with an estimate for the input or output where it has not given the last."""
        words, figures = self._words, dict(self.tally.usage)
        read, written = _count(figures.get(words.input)), _count(figures.get(words.output))
        is_final = self.tally.has_stopped and read is not None
        figures[words.input] = self.request.estimate_tokens() if read is None else read
        figures[words.output] = (written or 0) if is_final else max(written or 0, self.tally.output_seen)
        return figures


def _count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None
