"""Decides which of a packet's prompts a command runs, and in what order."""

import graphlib
import heapq

from pydantic import Field

from spwn.core.errors import SpwnError, did_you_mean
from spwn.core.models import InputModel
from spwn.packets.packet import Packet
from spwn.packets.prompts import Prompt, normal_id
from spwn.packets.records import Records


class RunOptions(InputModel):
    """The options of `spwn packet run`. They are stored as the run's inputs."""

    prompts: list[str] = Field(default_factory=list)
    phase: int | None = None
    remaining: bool = False
    carry_on: bool = Field(False, alias="continue")
    first: str | None = Field(None, alias="from")
    through: str | None = None
    every: bool = Field(False, alias="all")
    verify_first: bool | None = None
    keep_going: bool = False
    commit: bool = True
    skip_preflight: bool = False
    provider: str | None = None
    model: str | None = None
    repair: bool = False
    workspace: str | None = None
    """The name of the workspace to run in, which is made if it is new."""
    confine: bool | None = None
    """By default, whatever can be confined is."""

    @property
    def has_a_selector(self) -> bool:
        return any((self.prompts, self.phase is not None, self.remaining, self.carry_on, self.first, self.every))

    @property
    def agent_options(self) -> dict[str, str | None]:
        return {"provider": self.provider, "model": self.model}


def select(packet: Packet, options: RunOptions, records: Records) -> tuple[list[Prompt], list[str]]:
    """Returns the prompts that `options` choose, in the order to run them, and warnings about the choice."""
    places = {prompt.id: place for place, prompt in enumerate(packet.prompts)}
    warnings: list[str] = []

    def place_of(written: str) -> int:
        if (wanted := normal_id(written)) not in places:
            raise SpwnError("not-found", f"the packet has no prompt {wanted}: {did_you_mean(wanted, list(places))}")
        return places[wanted]

    first = 0 if options.first is None else place_of(options.first)
    last = len(places) if options.through is None else place_of(options.through)
    if options.prompts:
        chosen = [packet.prompts[place] for place in dict.fromkeys(map(place_of, options.prompts))]
    elif options.phase is not None:
        if not (chosen := [prompt for prompt in packet.prompts if prompt.phase == options.phase]):
            raise SpwnError("not-found", f"the packet has no prompt in phase {options.phase}")
    elif options.remaining or options.carry_on or not options.has_a_selector:
        chosen, warnings = _select_by_progress(packet.prompts, options, records)
    else:
        chosen = packet.prompts
    chosen = [prompt for prompt in chosen if first <= places[prompt.id] <= last]
    if not options.prompts and (done := [prompt.id for prompt in chosen if prompt.id in records.completed]):
        warnings.append(f"{', '.join(done[:20])}: completed already, and taken again; --remaining leaves them out")
    warnings += [f"prompt {prompt.id} still holds a placeholder" for prompt in chosen if prompt.has_a_placeholder]
    return _in_dependency_order(chosen), warnings


def _select_by_progress(prompts: list[Prompt], options: RunOptions, records: Records) -> tuple[list[Prompt], list[str]]:
    """Returns the prompts for `--remaining`, `--continue` or no selector, and warnings about those left out."""
    records.require_intact_log()
    remaining, warnings = [prompt for prompt in prompts if prompt.id not in records.completed], []
    if options.remaining:
        return remaining, []
    if options.carry_on:
        highest = max(map(int, records.completed), default=-1)
        if behind := [prompt.id for prompt in remaining if int(prompt.id) < highest]:
            warnings.append(f"--continue leaves behind {', '.join(behind)}, not completed: --remaining takes them too")
        return [prompt for prompt in remaining if int(prompt.id) > highest], warnings
    if passed_over := [prompt.id for prompt in prompts if prompt.id in records.completed]:
        warnings.append(f"{', '.join(passed_over[:20])}: completed already, and left out; --all takes them again")
    return remaining, warnings


def _in_dependency_order(chosen: list[Prompt]) -> list[Prompt]:
    """Orders the prompts so that each follows its chosen dependencies, and otherwise keeps its place."""
    places = {prompt.id: place for place, prompt in enumerate(chosen)}
    graph = graphlib.TopologicalSorter(
        {places[each.id]: [places[on] for on in each.depends_on if on in places] for each in chosen}
    )
    graph.prepare()
    ready: list[int] = []
    ordered = []
    while graph.is_active():
        for place in graph.get_ready():
            heapq.heappush(ready, place)
        graph.done(place := heapq.heappop(ready))
        ordered.append(chosen[place])
    return ordered
