"""This module has the models of the requests that ATP clients send, and the error that refuses a request."""

from typing import Any, Self

from pydantic import AliasChoices, Field, model_validator

from spwn.core import limits
from spwn.core.models import Model

VERSION = "1.0.0"
LARGEST_BODY = 10 * limits.MB
MAX_LIMITS = {"maxTimeout": 300_000, "maxMemory": 512 * limits.MB, "maxLLMCalls": 1000}
_MIN_HEAP_MB = 4  # the bridge's own JavaScript takes about 1 MB


class RequestError(Exception):
    """Rejects a request, with an HTTP status and a message for the client."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class RequestModel(Model):
    """This is the base of the models of requests. Unknown fields are ignored, and a null field counts as absent."""

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {key: value for key, value in given.items() if value is not None} if isinstance(given, dict) else given


class RefreshRequest(RequestModel):
    client_id: str | None = None


class Services(RequestModel):
    """These flags say which kinds of callback a client can answer."""

    llm: bool = Field(False, alias="hasLLM")
    approval: bool = Field(False, alias="hasApproval")
    embedding: bool = Field(False, alias="hasEmbedding")


class Tool(RequestModel):
    """A tool is a function that the client offers to its own scripts."""

    name: str = Field(min_length=1)
    description: str = Field(min_length=1)
    input_schema: dict[str, Any]
    namespace: str = "client"
    metadata: dict[str, Any] = Field(default_factory=dict)

    @property
    def needs_approval(self) -> bool:
        said = self.metadata
        is_risky = said.get("operationType") == "destructive" or said.get("sensitivityLevel") == "sensitive"
        return is_risky or bool(said.get("requiresApproval"))


class InitRequest(RequestModel):
    """This is the body of `init`, in which a client declares its tools and services."""

    tools: list[Tool] = Field(default_factory=list)
    services: Services = Field(default_factory=Services)


class Config(RequestModel):
    """These are the limits that a client asks for on one execution. One that is above `MAX_LIMITS` is lowered to it."""

    timeout: float = Field(30_000, gt=0)
    llm_calls: float = Field(10, ge=0, validation_alias=AliasChoices("llmCalls", "maxLLMCalls"))
    memory: float = Field(
        limits.SCRIPT_HEAP_MB * limits.MB, gt=0, validation_alias=AliasChoices("memoryLimit", "memory", "maxMemory")
    )
    client_services: Services | None = None

    @model_validator(mode="after")
    def _within_bounds(self) -> Self:
        self.timeout, self.llm_calls = (
            min(self.timeout, MAX_LIMITS["maxTimeout"]),
            min(self.llm_calls, MAX_LIMITS["maxLLMCalls"]),
        )
        return self

    @property
    def heap_mb(self) -> int:
        return max(round(min(self.memory, MAX_LIMITS["maxMemory"]) / limits.MB), _MIN_HEAP_MB)


class ExecuteRequest(RequestModel):
    """This is the body of `execute`: a script and its limits."""

    code: str
    config: Config = Field(default_factory=Config)

    @model_validator(mode="before")
    @classmethod
    def _takes_the_object_form(cls, given: Any) -> Any:
        """Accepts `execute({code, timeout})`, as the client's README has it, which sends the whole object as `code`."""
        if not (isinstance(given, dict) and isinstance(inner := given.get("code"), dict)):
            return given
        outer = given["config"] if isinstance(given.get("config"), dict) else {}
        return {"code": inner.get("code"), "config": {**outer, **inner}}


class CallbackResult(Model):
    id: str
    result: Any = None


class ResumeRequest(Model):
    """This is the body of `resume`: the `result` of a single callback, or the `results` of a batch."""

    result: Any = None
    results: list[CallbackResult] | None = None


class SearchRequest(RequestModel):
    query: str = ""
    api_groups: list[str] | None = None
    max_results: int = Field(10, ge=0, validation_alias=AliasChoices("maxResults", "limit"))


class ExploreRequest(RequestModel):
    """This is the body of `explore`: the path to look at."""

    path: str = "/"
