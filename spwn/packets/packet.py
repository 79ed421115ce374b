"""Reads a whole packet from disk, and collects every reason that it could not be run."""

import contextlib
import graphlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from spwn.checks.contract import Contract
from spwn.core.environment import Environment
from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import parse
from spwn.core.project import PACKET_MANIFEST
from spwn.packets import prompts
from spwn.packets.manifest import AgentControl, Execution, Manifest
from spwn.packets.options import LenientModel
from spwn.packets.prompts import Prompt


class Finding(LenientModel):
    """One error or warning about one of a packet's files."""

    kind: str
    severity: Literal["error", "warning"] = "error"
    prompt_id: str | None = None
    file: str = PACKET_MANIFEST
    message: str


class Packet:
    """A manifest with its prompts. Creating one reads them from disk, which blocks.

    Only a manifest that cannot be read raises. Other problems are collected in `faults`, for `lint` to show at once.
    """

    def __init__(self, path: Path, env: Environment, command_line: dict[str, str | None] | None = None) -> None:
        self.manifest = manifest = Manifest.read(path, env)
        self.root, self.name = manifest.root, manifest.settings.name
        self.faults: list[Finding] = []
        self.prompts: list[Prompt] = []
        self.agent_owned = False
        self.control: AgentControl | None = None
        self.completion = Contract()
        with self._collecting_faults("invalid_execution_policy"):
            policy = parse(Execution, manifest.settings.execution or {}, "execution")
            self.agent_owned = policy.completion == "agent_owned"
        if manifest.settings.agent_control is not None:
            with self._collecting_faults("invalid_agent_control"):
                self._read_control(manifest.settings.agent_control)
        for file in prompts.files_in(self.root / manifest.settings.prompt_dir):
            with self._collecting_faults("invalid_front_matter", file):
                self.prompts.append(prompts.read(file, manifest, command_line or {}))
        self._cross_check(all_were_read=not self.faults)

    def require_sound(self) -> "Packet":
        """Returns the packet if it has no faults, and otherwise raises an error that lists the first ten."""
        if self.faults:
            listed = "".join(f"\n  {fault.file}: {fault.message} ({fault.kind})" for fault in self.faults[:10])
            raise SpwnError("invalid", f"the packet in {self.root} cannot be run:{listed}")
        return self

    def targets_of(self, prompt: Prompt) -> list[str]:
        return prompt.targets or [self.manifest.default_repo]

    @property
    def worked_in(self) -> set[str]:
        """The name of every repo that is some prompt's target."""
        return {name for prompt in self.prompts for name in self.targets_of(prompt)}

    def finding(self, kind: str, message: str, prompt: Prompt | None = None, *, warning: bool = False) -> Finding:
        """Returns a finding about `prompt`, or about the manifest if no prompt is given."""
        where = {"prompt_id": prompt.id, "file": prompt.file.name} if prompt else {}
        return Finding(kind=kind, severity="warning" if warning else "error", message=message, **where)

    def _read_control(self, written: object) -> None:
        control = parse(AgentControl, written, "agent_control")
        if control.enabled:
            self.control = control
            self.completion = prompts.contract_from(control.completion_verify, "agent_control.completion_verify")
            if self.completion.is_empty:
                raise SpwnError("invalid", "agent_control needs a completion_verify contract")
            self._check_repos(self.completion, None)

    def _cross_check(self, *, all_were_read: bool) -> None:
        """Checks the prompts against each other and the manifest.

        A dependency counts as unknown only if `all_were_read`, since it could be a prompt whose file is broken.
        """
        known, first = list(self.manifest.folders), {prompt.id: prompt for prompt in reversed(self.prompts)}
        for prompt in self.prompts:
            if first[prompt.id] is not prompt:
                self._add_fault(
                    "duplicate_prompt_id", f"{first[prompt.id].file.name} has the id {prompt.id} too", prompt
                )
            for name in sorted({*prompt.targets, *prompt.simulation.repos}.difference(known)):
                kind = "repo_group_in_targets" if name.startswith("@") else "unknown_target_repo"
                self._add_fault(kind, f"there is no repo '{name}': {did_you_mean(name, known)}", prompt)
            for other in prompt.depends_on:
                if other not in first and all_were_read:
                    self._add_fault("unknown_dependency", f"it depends on {other}, and no prompt has that id", prompt)
            self._check_repos(prompt.contract, prompt)
            if self.agent_owned:
                self._check_evidence(prompt)
        self._check_for_cycles(first)

    def _check_for_cycles(self, by_id: dict[str, Prompt]) -> None:
        try:
            graphlib.TopologicalSorter({prompt.id: prompt.depends_on for prompt in self.prompts}).prepare()
        except graphlib.CycleError as error:
            message = f"its dependencies go round in a cycle: {', '.join(error.args[1])}"
            self._add_fault("dependency_cycle", message, by_id[error.args[1][0]])

    def _check_repos(self, contract: Contract, prompt: Prompt | None) -> None:
        known = list(self.manifest.folders)
        for name in contract.unknown_repos(known):
            self._add_fault("unknown_verify_repo", f"there is no repo '{name}': {did_you_mean(name, known)}", prompt)

    def _check_evidence(self, prompt: Prompt) -> None:
        """Checks that an agent-owned prompt's contract looks at its files, and runs no commands."""
        clauses = {clause for clause, _ in prompt.contract.entries()}
        if "commands" in clauses:
            self._add_fault("agent_owned_verify_commands", "an agent-owned prompt can have no commands", prompt)
        if not clauses - {"commands", "changed_paths_only", "repos_clean"}:
            message = "an agent-owned prompt needs a clause about its files"
            self._add_fault("agent_owned_structural_evidence_required", message, prompt)

    def _add_fault(self, kind: str, message: str, prompt: Prompt | None) -> None:
        self.faults.append(self.finding(kind, message, prompt))

    @contextlib.contextmanager
    def _collecting_faults(self, kind: str, file: Path | None = None) -> Iterator[None]:
        """Turns an error in the block into a fault of `file`, or of the manifest if no file is given."""
        try:
            yield
        except SpwnError as error:
            number = prompts.number_of(file) if file else None
            self.faults.append(
                Finding(
                    kind=str(error.details.get("kind", kind)),
                    prompt_id=None if number is None else prompts.normal_id(number),
                    file=file.name if file else PACKET_MANIFEST,
                    message=error.message.removeprefix(f"{file}: "),
                )
            )
