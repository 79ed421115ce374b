"""Prices tokens from the table that comes with genai-prices, with no network access.

The table is slow to load and to search, so every function here that is not async is called on a thread.

An unknown model is priced as Anthropic's most expensive one. That is above what coding agents usually run, and leaves
out the few special models that cost ten times more, which would use up a budget at once.
"""

import contextlib
import functools
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING

from spwn.core.threads import in_thread
from spwn.gateway.access import Metered

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider, Usage

_MAKERS = ("anthropic", "openai", "google")
_ALIASES = {"default": "opus", "auto": "opus", "best": "opus", "opusplan": "opus"}
_SAMPLE = 10_000  # tokens: under any threshold for long prompts


async def cached_token_usd(model: str | None) -> float:
    """Returns the price of one cached input token. `model` is an id, or an agent's alias such as "opus[1m]".

    A family's name stands for its newest model. None and "default" stand for the newest Opus.
    """
    return await in_thread(__name__, _cached_token_usd, model or "default")


@functools.cache
def providers() -> dict[str, "Provider"]:
    from genai_prices.data import providers

    return {provider.id: provider for provider in providers}


def read_usage(provider: str, flavor: str, answer: Mapping[str, object]) -> "Usage | None":
    """Parses a provider's usage, whose input count includes cached tokens. Returns None if it is malformed."""
    try:
        return providers()[provider].extract_usage(answer, api_flavor=flavor)[1]
    except (ValueError, TypeError):
        return None


def plain_usage(input_tokens: int, output_tokens: int) -> "Usage":
    from genai_prices import Usage

    return Usage(input_tokens=input_tokens, output_tokens=output_tokens)


def price(usage: "Usage", name: str, url: str = "", terms: Mapping[str, str] | None = None) -> Metered:
    """Prices `usage` for the model `name` at `url`.

    `terms` are options that change the price, such as `service_tier`.
    """
    tokens = int(usage.input_tokens) + int(usage.output_tokens)
    if found := _find(name, url):
        return Metered(name, tokens, _usd(usage, *found, terms), has_known_price=True)
    anthropic = providers()["anthropic"]
    return Metered(name, tokens, _usd(usage, anthropic, _most_expensive(), None), has_known_price=False)


def _usd(usage: "Usage", provider: "Provider", model: "ModelInfo", terms: Mapping[str, str] | None) -> float:
    with contextlib.suppress(ValueError):  # inconsistent usage, such as more cached tokens than input
        return float(model.calc_price(usage, provider, price_context=terms).total_price)
    plain = plain_usage(int(usage.input_tokens), int(usage.output_tokens))
    return float(model.calc_price(plain, provider, price_context=terms).total_price)


@functools.lru_cache(maxsize=256)
def _find(name: str, url: str) -> "tuple[Provider, ModelInfo] | None":
    """Looks for a model at the provider that serves `url`, and then at the makers of models with such a name."""
    everybody = list(providers().values())
    servers = [each for each in everybody if re.match(each.api_pattern, url)]
    bare = name.lower().rpartition("/")[2]
    makers = [each for each in everybody if each.model_match and each.model_match.is_match(bare)]
    for provider in (*servers, *makers, *(providers()[each] for each in _MAKERS)):
        for spelling in (name, bare):
            if model := provider.find_model(spelling, all_providers=everybody):
                return provider, model
    return None


@functools.cache
def _most_expensive() -> "ModelInfo":
    """Returns Anthropic's most expensive model. A tie goes to the last, since older ones lack some cache prices."""
    anthropic, sample = providers()["anthropic"], plain_usage(_SAMPLE, _SAMPLE)
    return max(reversed(anthropic.models), key=lambda model: _usd(sample, anthropic, model, None))


def _cached_token_usd(alias: str) -> float:
    from genai_prices import Usage

    name = alias.partition("[")[0].strip().lower()
    name = _newest_of(_ALIASES.get(name, name)) or name
    return price(Usage(input_tokens=_SAMPLE, cache_read_tokens=_SAMPLE, output_tokens=0), name).usd / _SAMPLE


def _newest_of(family: str) -> str | None:
    ids = [model.id for model in providers()["anthropic"].models if model.id.startswith(f"claude-{family}-")]
    return max(ids, key=lambda each: [int(number) for number in re.findall(r"\d+", each)], default=None)
