"""The options of one prompt, other than its checks."""

from typing import Annotated, Any

from pydantic import Field

from spwn.core.models import InputModel, TypeScript

PermissionMode = Annotated[str, TypeScript("PermissionMode")]


class PromptOptions(InputModel):
    command: bool = False
    """The prompt's first word is one of the agent's own commands, such as `/compact`. Otherwise it is all text."""
    files: list[Annotated[str, Field(pattern=r"^[^\x00]+$")]] = Field(default_factory=list)
    """Text files and images to attach. A relative path is looked for in the worktree, and then in the project."""
    commit_message: str | None = Field(None, pattern=r"^\s*[^\s\x00][^\x00]*$")
    """For the commit of the turn's work."""
    model: str | None = None
    """For this turn alone."""
    permission_mode: PermissionMode | None = None
    """For this turn alone."""

    def of_the_turn(self) -> dict[str, Any]:
        """Returns the options as `TurnRow.options` stores them."""
        return self.model_dump(include=set(PromptOptions.model_fields), exclude_defaults=True)


class TurnOptions(PromptOptions):
    """What `TurnRow.options` holds."""

    ticket: str | None = None
    """The caller's own id for the turn, by which an abort can name it."""
    is_a_packets: bool = False
    """True for a packet's turn, which has nobody to ask, and whose work the packet commits once it has passed."""
