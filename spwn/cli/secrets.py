"""This module handles `spwn secret`."""

from argparse import Namespace

from spwn.cli.terminal import ago, err, out, read_secret, report
from spwn.client.transport import Transport
from spwn.core.errors import SpwnError


def save(server: Transport, arguments: Namespace) -> None:
    if arguments.value or "=" in arguments.name:
        advice = "give only the name, and then type the value or pipe it in"
        raise SpwnError("invalid", f"a value on the command line stays in the shell's history: {advice}")
    given = {"name": arguments.name, "value": read_secret(arguments.name), "forProject": arguments.project}
    saved = server.request("PUT", "/secrets", **given)
    place = "the keyring" if saved["keptIn"] == "keyring" else f"{server.home.secrets}, which only you can read"
    report(arguments, saved, f"Saved {saved['name']}, for {_scope(saved['project'])}, in {place}.")


def listed(server: Transport, arguments: Namespace) -> None:
    found = server.request("GET", "/secrets")
    if arguments.json:
        return out.json(found)
    if not found:
        return err.line("There are no secrets. `spwn secret set NAME` keeps one.")
    rows = [
        [
            ("bold", each["name"]),
            _scope(each["project"]),
            ago(each["setAt"]),
            each["keptIn"] if each["isReadable"] else ("red", "the keyring, which does not give it"),
        ]
        for each in found
    ]
    return out.table(["secret", "for", "set", "kept in"], rows)


def remove(server: Transport, arguments: Namespace) -> None:
    removed = server.request("DELETE", "/secrets", name=arguments.name, forProject=arguments.project)
    report(arguments, removed, f"Removed {removed['name']}, which was for {_scope(removed['project'])}.")


def _scope(project: str | None) -> str:
    return "this project" if project else "every project"
