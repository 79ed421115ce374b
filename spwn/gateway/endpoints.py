"""Lists the provider endpoints that a confined agent may use the key for, and formats errors as each provider does."""

import json
import re
from typing import Literal, NamedTuple
from urllib.parse import parse_qsl, unquote

from spwn.gateway.access import Api
from spwn.gateway.refusal import Refusal

Dialect = Literal["messages", "responses", "chat", "gemini"]
"""The format of an inference request and its response."""


class Endpoint(NamedTuple):
    dialect: Dialect | None
    """None for a request that is not metered."""
    model: str | None = None
    """Gemini's paths name the model, and say whether the answer is streamed."""
    is_streamed: bool = False


_NAME = r"\w[\w.-]*"
# Some agents are given a base URL that ends in the version, and others add it.
_VERSION = r"(/v1(alpha|beta1?)?)?"
_GEMINI_MODEL = rf"(/publishers/google)?/models/(?P<model>{_NAME})"
_LISTING = ("GET", rf"/models(/{_NAME})?", None)
_ALLOWED: dict[Api, list[tuple[str, str, Dialect | None]]] = {
    "anthropic": [("POST", "/messages", "messages"), ("POST", "/messages/count_tokens", None), _LISTING],
    "openai": [("POST", "/responses(/compact)?", "responses"), ("POST", "/chat/completions", "chat"), _LISTING],
    "gemini": [
        ("POST", f"{_GEMINI_MODEL}:(generateContent|(?P<streamed>streamGenerateContent))", "gemini"),
        ("POST", f"{_GEMINI_MODEL}:countTokens", None),
        _LISTING,
    ],
}


def endpoint_for(api: Api | None, base_path: str, method: str, target: str) -> Endpoint:
    """Identifies the endpoint of a request, or raises a `Refusal` if the request may not have the key."""
    path, _, query = target.partition("?")
    if not f"{path}/".startswith(f"{base_path}/") or _has_dot_dot(path) or "#" in target:
        raise Refusal(403, f"a confined agent reaches its model only under {base_path}/")
    if api is None:
        if method == "TRACE":
            raise Refusal(403, "a confined agent may not send TRACE, whose answer would hold the key")
        return Endpoint(None)
    # These parameters make Google treat a request as another method, or leave the usage out of its response.
    if any(name == "fields" or name.startswith("$") for name, _ in parse_qsl(query)):
        raise Refusal(403, "a confined agent may not use the parameter `fields`, nor one that starts with $")
    for allowed_method, pattern, dialect in _ALLOWED[api]:
        if method == allowed_method and (found := re.fullmatch(_VERSION + pattern, path.removeprefix(base_path))):
            named = found.groupdict()
            return Endpoint(dialect, named.get("model"), bool(named.get("streamed")))
    raise Refusal(403, f"a confined agent may use the key only for inference, and not for {method} {path[:200]}")


def error_body(api: Api | None, refusal: Refusal) -> bytes:
    """Words a refusal as the provider would, so that the agent shows its message."""
    error: dict[str, object] = {"message": refusal.message}
    is_ours = refusal.status >= 500
    if api == "gemini":
        status = "UNAVAILABLE" if is_ours else "PERMISSION_DENIED" if refusal.status == 403 else "INVALID_ARGUMENT"
        return json.dumps({"error": {**error, "code": refusal.status, "status": status}}).encode()
    error["type"] = "api_error" if is_ours else "permission_error" if refusal.status == 403 else "invalid_request_error"
    if api == "openai":
        return json.dumps({"error": {**error, "param": None, "code": None}}).encode()
    return json.dumps({"type": "error", "error": error}).encode()


def _has_dot_dot(path: str) -> bool:
    """Returns whether any server could read a part of the path as `..`, even after a proxy has decoded it once."""
    return ".." in re.split(r"[/\\;?#\s\x00]", unquote(unquote(path)))
