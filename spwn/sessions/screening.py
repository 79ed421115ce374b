"""Keeps what must not be published, such as a secret, out of a session's commits and out of its history."""

import contextlib
from collections.abc import Collection

from spwn.core.errors import SpwnError
from spwn.core.fingerprints import Fingerprints, fingerprints_of
from spwn.core.project_config import matching
from spwn.git import history
from spwn.git.command import Git
from spwn.git.commits import unstage
from spwn.git.held_back import SecretScanner
from spwn.git.transfer import publish
from spwn.sessions.base_files import BaseFiles
from spwn.sessions.principal import Principal
from spwn.sessions.repositories import ProjectRepositories
from spwn.store.sessions import SessionRow


class Screening:
    def __init__(self, row: SessionRow, base_files: BaseFiles, repositories: ProjectRepositories) -> None:
        self._row = row
        self._base_files = base_files
        self._repositories = repositories

    def scanner(self, principal: Principal) -> SecretScanner:
        """Returns the scanner that decides which of the session's files are held back."""
        row = self._row

        async def let_through(paths: Collection[str]) -> list[str]:
            with contextlib.suppress(SpwnError):  # invalid settings are reported when the session is landed
                return matching(paths, (await self._base_files.config(row, principal)).never_hold_back, row.subfolder)
            return []

        masks = {**principal.env.masks, **principal.env.distinctive_masks}
        return SecretScanner(Fingerprints({**row.secrets, **fingerprints_of(masks)}), let_through)

    def note_secrets(self, principal: Principal) -> bool:
        """Stores fingerprints of a principal's secrets, before anything runs for it.

        Returns whether the row changed.
        """
        known = self._row.secrets
        self._row.secrets = {**known, **fingerprints_of(principal.env.storable_masks)} if self._row.branch else known
        return self._row.secrets != known

    async def unpublishable(self, principal: Principal, git: Git, head: str) -> list[str]:
        names = (await history.scan(git, head, await self._not_its_own(git), self.scanner(principal))).names
        self._row.screened_commit = None if names else head
        return names

    async def clean_history(self, principal: Principal, git: Git, head: str) -> bool:
        """Rewrites the unpushed commits if they hold what must not be published, and returns whether it did."""
        row, scanner = self._row, self.scanner(principal)
        if head == row.screened_commit:
            return False
        await publish(git, head)
        found = await history.scan(git, head, [*await self._not_its_own(git), "--remotes"], scanner)
        if not found.names:
            return False
        rewritten = await history.rewrite(git.outside, found, scanner, sign=self._repositories.signs_commits)
        await git.outside("update-ref", "--create-reflog", ref := f"refs/spwn/rewritten/{row.short_id}", head)
        await git("update-ref", "-m", "spwn: hold back", f"refs/heads/{row.branch}", rewritten, head)
        if found.files:
            await unstage(git, found.files)
        message = f"its commits were rewritten without {', '.join(found.names)}. The old ones are saved as {ref}"
        principal.log("warn", f"session {row.short_id}: {message}")
        return True

    async def _not_its_own(self, git: Git) -> list[str]:
        """Returns the revisions whose history is not this session's work."""
        row = self._row
        base = row.base_branch and await git.outside.commit_of(f"refs/heads/{row.base_branch}")
        on_remotes = row.base_branch and f"--glob=refs/remotes/*/{row.base_branch}"
        return list(filter(None, (base or row.base_commit, row.upstream_commit, on_remotes)))
