"""This module tells an agent what its scripts can call, through ATP's definitions, search and explore requests."""

import json
import re
from typing import Any, Literal

from typing_extensions import TypedDict

from spwn.atp.functions import GROUP
from spwn.atp.wire import VERSION, InitRequest, RequestError, SearchRequest, Tool
from spwn.runs.meta import Meta

_KIND = "custom"
_RUNTIME = {
    "llm": [
        "call(request: string | { prompt: string; [option: string]: unknown }): Promise<any>",
        "extract<T = any>(request: { prompt: string; schema: object }): Promise<T>",
        "classify(request: { text: string; categories: string[] }): Promise<string>",
    ],
    "approval": ["request(message: string, context?: object): Promise<{ approved: boolean; [more: string]: any }>"],
    "embedding": [
        "embed(text: string, metadata?: object): Promise<string>",
        "embed(texts: string[], metadata?: object): Promise<string[]>",
        "search(query: string, options?: { topK?: number; minSimilarity?: number; filter?: object }): "
        "Promise<{ id: string; text: string; similarity: number; metadata?: any }[]>",
        "similarity(a: number[], b: number[]): number",
        "getAll(): { id: string; text: string; embedding: number[]; metadata?: any }[]",
        "count(): number",
    ],
    "cache": [
        "get<T = any>(key: string): Promise<T | null>",
        "set(key: string, value: unknown, ttlSeconds?: number): Promise<void>",
        "has(key: string): Promise<boolean>",
        "delete(key: string): Promise<void>",
        "clear(): Promise<void>",
    ],
    "progress": ["report(message: string, fraction?: number): void"],
}


class Definitions(TypedDict):
    typescript: str
    apiGroups: list[str]
    version: str


class SearchHit(TypedDict):
    apiGroup: str
    functionName: str
    description: str
    signature: str
    relevanceScore: float


class SearchResults(TypedDict):
    results: list[SearchHit]


class InputSchema(TypedDict):
    """This is the JSON Schema of a workflow's inputs."""

    type: Literal["object"]
    properties: dict[str, dict[str, object]]
    required: list[str]
    additionalProperties: bool


class DirectoryNode(TypedDict):
    type: Literal["directory"]
    path: str
    items: list[dict[str, str]]


class FunctionNode(TypedDict):
    type: Literal["function"]
    path: str
    name: str
    description: str
    group: str
    inputSchema: InputSchema
    definition: str


def definitions(functions: dict[str, Meta], groups: list[str] | None) -> Definitions:
    """Returns TypeScript declarations for the exposed workflows, and for the APIs that every client has."""
    declared = [_documented(meta.description, _signature(name, meta)) for name, meta in functions.items()]
    api = {GROUP: declared} if declared and (groups is None or GROUP in groups) else {}
    typescript = _declaration("atp", {name: _RUNTIME[name] for name in ("cache", "progress")}) + _declaration(
        "api", api
    )
    return {"typescript": typescript, "apiGroups": list(api), "version": VERSION}


def runtime(declared: InitRequest, wanted: list[str] | None) -> str:
    """Returns TypeScript declarations for the `atp` object.

    They cover the APIs named in `wanted` or, without that, all but the services that the client lacked at `init`.
    """
    parts = {**_RUNTIME, **({"tool": list(map(_tool_signature, declared.tools))} if declared.tools else {})}
    offered = [name for name in parts if getattr(declared.services, name, True)]
    return _declaration("atp", {name: parts[name] for name in parts if name in (offered if wanted is None else wanted)})


def search(functions: dict[str, Meta], given: SearchRequest) -> SearchResults:
    """Returns the workflows that match a query, best first. A name counts most, then a description, then an input."""
    hits: list[SearchHit] = []
    asked = _words(given.query)
    for name, meta in functions.items() if given.api_groups is None or GROUP in given.api_groups else ():
        about_inputs = " ".join(f"{key} {declared.description or ''}" for key, declared in meta.inputs.items())
        weighted = [
            (3, _words(f"{name} {meta.name or ''}")),
            (2, _words(meta.description or "")),
            (1, _words(about_inputs)),
        ]
        score = sum(
            weight for word in asked for weight, words in weighted if any(_are_alike(word, each) for each in words)
        )
        if score or not asked:
            hit: SearchHit = {
                "apiGroup": GROUP,
                "functionName": name,
                "description": meta.description or "",
                "signature": _signature(name, meta),
                "relevanceScore": score / (6 * len(asked) or 1),
            }
            hits.append(hit)
    return {"results": sorted(hits, key=lambda hit: -hit["relevanceScore"])[: given.max_results]}


def explore(functions: dict[str, Meta], path: str) -> DirectoryNode | FunctionNode:
    """Returns what is at `path` in ATP's tree of functions, where each workflow is `/custom/workflows/NAME`."""
    parts = [part for part in path.split("/") if part]
    path, tree = "/" + "/".join(parts), [_KIND, GROUP]
    if parts[:2] == tree[: len(parts)] and len(parts) <= 2:
        folders = [{"name": name, "type": "directory"} for name in tree[len(parts) :][:1] if functions]
        leaves = [
            {"name": name, "type": "function", "description": meta.description or ""}
            for name, meta in functions.items()
        ]
        return {"type": "directory", "path": path, "items": leaves if parts == tree else folders}
    if parts[:-1] != tree or (meta := functions.get(parts[-1])) is None:
        raise RequestError(404, f"there is nothing at {path}")
    return {
        "type": "function",
        "path": path,
        "name": parts[-1],
        "description": meta.description or "",
        "group": GROUP,
        "inputSchema": _schema(meta),
        "definition": _signature(parts[-1], meta),
    }


def _schema(meta: Meta) -> InputSchema:
    return {
        "type": "object",
        "properties": {name: declared.json_schema() for name, declared in meta.inputs.items()},
        "required": [name for name, declared in meta.inputs.items() if declared.required and declared.default is None],
        "additionalProperties": False,
    }


def _signature(name: str, meta: Meta) -> str:
    schema = _schema(meta)
    return f"{_key(name)}(inputs{'' if schema['required'] else '?'}: {_type_of(schema)}): Promise<any>"


def _tool_signature(tool: Tool) -> str:
    return _documented(tool.description, f"{_key(tool.name)}(input: {_type_of(tool.input_schema)}): Promise<any>")


def _type_of(schema: Any, depth: int = 0) -> str:
    """Returns the TypeScript type for a JSON Schema, with `any` for whatever it cannot express."""
    kind = schema.get("type") if isinstance(schema, dict) and depth < 8 else None
    if kind == "object" and isinstance(properties := schema.get("properties"), dict):
        required = schema["required"] if isinstance(schema.get("required"), list) else []
        fields = (
            _documented(
                isinstance(each, dict) and each.get("description"),
                f"{_key(name)}{'' if name in required else '?'}: {_type_of(each, depth + 1)}",
            )
            for name, each in properties.items()
        )
        return f"{{ {'; '.join(fields)} }}"
    if kind == "array":
        item = _type_of(schema.get("items"), depth + 1)
        return f"({item})[]" if " | " in item else f"{item}[]"
    if kind in ("string", "number") and isinstance(choices := schema.get("enum"), list) and choices:
        return " | ".join(map(json.dumps, choices))
    return "number" if kind == "integer" else str(kind) if kind in ("string", "number", "boolean") else "any"


def _declaration(name: str, parts: dict[str, list[str]]) -> str:
    blocks = (
        f"  {part}: {{\n" + "".join(f"    {line};\n" for line in lines) + "  };\n" for part, lines in parts.items()
    )
    return f"declare const {name}: {{\n{''.join(blocks)}}};\n"


def _documented(description: object, declaration: str) -> str:
    comment = " ".join(str(description).split()).replace("*/", "* /")
    return f"/** {comment} */ {declaration}" if description else declaration


def _key(name: str) -> str:
    return name if re.fullmatch(r"(?!new$)[A-Za-z_$][\w$]*", name, re.ASCII) else json.dumps(name)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text[:2000]).casefold()))


def _are_alike(a: str, b: str) -> bool:
    """Returns whether two words are equal or one starts with the other, so that "adding" finds "add"."""
    return a == b or (min(len(a), len(b)) >= 3 and (a.startswith(b) or b.startswith(a)))
