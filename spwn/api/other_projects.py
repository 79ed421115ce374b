"""This module finds the project that a caller names by its path, for work outside the caller's own."""

import copy

from spwn.api.caller import Caller
from spwn.core.errors import SpwnError
from spwn.core.files import is_folder
from spwn.core.project import Project
from spwn.runs.permissions import folder_named
from spwn.runs.projects import Projects


def project_at(caller: Caller, projects: Projects, path: str) -> Project:
    """Gives the project whose own folder is `path`, if a person has allowed it and the caller is permitted there.

    A relative path starts from the caller's project, and may name that project itself.
    """
    folder = folder_named(path, caller.project.dir)
    if folder == caller.project.dir:
        return caller.project
    if caller.permit:
        caller.permit.other_project(folder, path)
    if not is_folder(folder):
        raise SpwnError("not-found", f"there is no project at '{path}': {folder} is not a folder")
    if (project := projects.allowed_at(folder)) is None:
        advice = "give a project's top folder, and run `spwn allow` there"
        raise SpwnError("denied", f"{folder} is not an allowed project: {advice}")
    return project


def moved_to(caller: Caller, projects: Projects, path: str) -> Caller:
    """Gives the same caller, at work in the project at `path`."""
    moved, project = copy.copy(caller), project_at(caller, projects, path)
    vars(moved).update(project=project, principal=caller.principal.working_in(project))
    return moved
