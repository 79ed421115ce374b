"""Finds what is wrong or weak in a packet, as far as its own files show, for `spwn packet lint`."""

import difflib
import re
from collections.abc import Iterator
from typing import Literal, cast

from typing_extensions import TypedDict

from spwn.checks.contract import Contract
from spwn.packets.options import PASS_THROUGH
from spwn.packets.packet import Finding, Packet
from spwn.packets.prompts import IMPORTANT_KEYS, Prompt, normal_id, number_of

_INERT = ("references", "required_reading", "context_files", *PASS_THROUGH)


class FindingJson(TypedDict):
    kind: str
    severity: Literal["error", "warning"]
    prompt_id: str | None
    file: str
    message: str


class Findings(TypedDict):
    ok: bool
    errors: int
    warnings: int
    findings: list[FindingJson]


def lint(packet: Packet, *, strict: bool) -> Findings:
    """Returns the packet's faults and weaknesses, sorted by file. With `strict`, warnings count as errors."""
    findings = [*packet.faults, *_lint_contract(packet, packet.completion, None)]
    for prompt in packet.prompts:
        findings += [
            *_lint_file_name(packet, prompt),
            *_lint_contract(packet, prompt.contract, prompt),
            *_lint_front_matter(packet, prompt),
        ]
    if strict:
        findings = [finding.model_copy(update={"severity": "error"}) for finding in findings]
    return report(sorted(findings, key=lambda finding: (finding.file, finding.kind, finding.message)))


def report(findings: list[Finding]) -> Findings:
    """Returns `findings` as JSON, with the numbers of errors and warnings."""
    errors = sum(finding.severity == "error" for finding in findings)
    shown = [cast(FindingJson, finding.model_dump()) for finding in findings]
    return {"ok": not errors, "errors": errors, "warnings": len(findings) - errors, "findings": shown}


def _lint_file_name(packet: Packet, prompt: Prompt) -> Iterator[Finding]:
    if (number := number_of(prompt.file)) is None:
        yield packet.finding("prompt_filename_without_prefix", "its name should start with its id", prompt)
    elif normal_id(number) != prompt.id:
        message = f"its id is {prompt.id}, and its name starts with {normal_id(number)}"
        yield packet.finding("prompt_id_filename_mismatch", message, prompt)


def _lint_front_matter(packet: Packet, prompt: Prompt) -> Iterator[Finding]:
    if prompt.contract.is_empty:
        yield packet.finding("prompt_without_verify", "nothing checks its work", prompt, warning=True)
    for key in prompt.keys:
        if key in _INERT:
            yield packet.finding("inert_front_matter_key", f"{key} has no effect", prompt, warning=True)
        elif key not in IMPORTANT_KEYS and (near := difflib.get_close_matches(key, IMPORTANT_KEYS, 1, 0.85)):
            message = f"{key} is ignored: did you mean '{near[0]}'?"
            yield packet.finding("unknown_front_matter_key", message, prompt, warning=True)


def _lint_contract(packet: Packet, contract: Contract, prompt: Prompt | None) -> Iterator[Finding]:
    """Yields the warnings about a prompt's contract, or about `completion_verify` if `prompt` is None."""

    def warning(kind: str, message: str) -> Finding:
        return packet.finding(kind, message, prompt, warning=True)

    if not (contract.is_empty or contract.commands or contract.contains or contract.matches or contract.doc):
        yield warning("contract_without_commands", "it has no commands, and checks no file's text")
    if contract.changed_paths_only is not None:
        yield warning("changed_paths_only_vacuous", "changed_paths_only also passes if nothing has changed")
    for command in contract.commands:
        if not command.program:
            yield warning("legacy_shell_command", f"`{command.subject}` runs in a shell: use exec and args")
        if not command.timeout_ms and not re.search(r"(^|[&|;])\s*timeout\b", command.script or ""):
            yield warning("verify_command_without_timeout", f"`{command.subject}` has no timeout_ms")
    for stray in contract.stray_keys():
        yield warning("unknown_verify_key", stray)
