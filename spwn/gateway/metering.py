"""Charges for one inference request, from the provider's reported usage, or from an estimate where that is missing."""

import asyncio
from typing import NamedTuple

from spwn.core.threads import in_thread
from spwn.core.waiting import shielded
from spwn.gateway import prices
from spwn.gateway.access import Charge, Metered
from spwn.gateway.endpoints import Dialect
from spwn.gateway.inference import Fields, Inference
from spwn.gateway.usage import UsageReader

_LONGEST_NAME = 200


class _FieldNames(NamedTuple):
    """What genai-prices calls a dialect, and what that dialect calls its usage fields."""

    provider: str
    flavor: str
    usage: str
    input: str
    output: str


_FIELD_NAMES: dict[Dialect, _FieldNames] = {
    "messages": _FieldNames("anthropic", "default", "usage", "input_tokens", "output_tokens"),
    "responses": _FieldNames("openai", "responses", "usage", "input_tokens", "output_tokens"),
    "chat": _FieldNames("openai", "chat", "usage", "prompt_tokens", "completion_tokens"),
    "gemini": _FieldNames("google", "default", "usageMetadata", "promptTokenCount", "candidatesTokenCount"),
}


class Meter:
    def __init__(self, request: Inference, url: str, charge: Charge) -> None:
        self.request = request
        self.reader = UsageReader(request.dialect)
        self.may_have_cost = False
        """True once the request has been sent, unless the provider rejects it."""
        self._url = url
        self._charge = charge
        self._names = _FIELD_NAMES[request.dialect]
        self._charging: asyncio.Task[None] | None = None

    async def settle(self) -> None:
        """Charges for what has been received so far.

        It charges once, however often it is called, and even if cancelled.
        """
        self._charging = self._charging or asyncio.create_task(self._charge_once())
        await shielded(self._charging)

    async def _charge_once(self) -> None:
        reader = self.reader
        reader.finish()
        has_failed_at_once = reader.has_failed and not reader.usage and not reader.output_seen
        if self.may_have_cost and not has_failed_at_once:
            self._charge(await in_thread(prices, self._price))

    def _price(self) -> Metered:
        names, reader, figures = self._names, self.reader, self._figures()
        usage = prices.read_usage(names.provider, names.flavor, {names.usage: figures})
        usage = usage or prices.plain_usage(figures[names.input], figures[names.output])
        model = (reader.model or self.request.model or "unknown")[:_LONGEST_NAME]
        terms = {"service_tier": reader.service_tier, "speed": figures.get("speed")}
        stated = {name: value for name, value in terms.items() if isinstance(value, str)}
        return prices.price(usage, model, self._url, stated)

    def _figures(self) -> Fields:
        """Returns the provider's usage, with an estimate for the input or output if its final count never came."""
        names, figures = self._names, dict(self.reader.usage)
        read, written = _count(figures.get(names.input)), _count(figures.get(names.output))
        is_final = self.reader.has_stopped and read is not None
        figures[names.input] = self.request.estimate_tokens() if read is None else read
        figures[names.output] = (written or 0) if is_final else max(written or 0, self.reader.output_seen)
        return figures


def _count(value: object) -> int | None:
    return value if type(value) is int and value >= 0 else None
