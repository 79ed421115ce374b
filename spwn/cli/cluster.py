"""This module handles `spwn cluster`. Only `status` needs a server, which a node does not have."""

import ipaddress
import os
import re
import secrets
import socket
from argparse import Namespace

import psutil
import tomlkit

from spwn.cli import terminal
from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import err, out
from spwn.client.transport import Transport
from spwn.cluster.membership import Membership, Role, require_ray
from spwn.core.config import Settings, as_address
from spwn.core.environment import CLUSTER_TOKEN
from spwn.core.errors import SpwnError
from spwn.core.files import read_text_file, real_path, remove_tree, write_atomically
from spwn.core.home import Home

_PORT = 6479
# The form that Ray accepts for a label's name and for its value.
_WORD = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_SPELLING = "up to 63 letters and digits, with -, _ and . between them"


def start(server: Transport, arguments: Namespace) -> None:
    """Starts the cluster's head. An existing head keeps its token, and its role unless an option is given."""
    membership = Membership(home := Home())
    was, in_use = membership.role, _address_in_use(home)
    if other := (was.address if was and not was.is_head else None if was else in_use):
        raise SpwnError("invalid", f"this machine is in the cluster at {other}: run `spwn cluster leave` first")
    if was and not (arguments.address or arguments.slots is not None or arguments.name or arguments.label):
        role = was
    else:
        address = arguments.address or (was.address if was else f"{_own_address()}:{_PORT}")
        role = _role(arguments, address, arguments.slots or 0, is_head=True)
    token = membership.token or secrets.token_hex(32)
    _assume_role(membership, role, token, "starting")
    _save_address(home, role.address)
    if arguments.json:
        return out.json({"address": role.address, "token": token})
    err.line("The head is running, and this server uses it. On each other machine, in a private network, run:")
    out.line(f"{CLUSTER_TOKEN}={token} spwn cluster join {role.address}")
    return err.line(("dim", "Whoever has that token is trusted as you are."))


def join(server: Transport, arguments: Namespace) -> None:
    require_ray()
    membership = Membership(Home())
    was, slots = membership.role, len(os.sched_getaffinity(0)) if arguments.slots is None else arguments.slots
    role = _role(arguments, arguments.address, slots, is_head=False)
    if was and (was.is_head or (was.slots and was.address != role.address)):
        raise SpwnError("invalid", f"this machine is in the cluster at {was.address}: run `spwn cluster leave` first")
    known = membership.token if was and was.address == role.address else None
    if not (token := os.environ.get(CLUSTER_TOKEN, "").strip() or known):
        raise SpwnError("invalid", f"set {CLUSTER_TOKEN} to the token that `spwn cluster start` prints on the head")
    if arguments.foreground:
        membership.take(role, token)
        membership.become_the_keeper()
    _assume_role(membership, role, token, "joining")
    if arguments.json:
        return out.json({"address": role.address, "name": role.name, "slots": role.slots, "labels": role.labels})
    capacity = f"{role.slots} slot{'s' * (role.slots != 1)}"
    return err.line(f"This machine has joined the cluster at {role.address}, with {capacity}.")


def leave(server: Transport, arguments: Namespace) -> None:
    membership = Membership(home := Home())
    address = _address_in_use(home) or (role.address if (role := membership.role) else None)
    _save_address(home, None)
    membership.leave()
    remove_tree(home.node)
    if arguments.json:
        return out.json({"left": address})
    return err.line(f"This machine has left the cluster at {address}." if address else "This machine is in no cluster.")


def status(server: Transport, arguments: Namespace) -> None:
    if not _address_in_use(home := Home()):
        role = Membership(home).role
        said = f"this machine is a node of the cluster at {role.address}: ask on its head" if role else ""
        raise SpwnError("invalid", said or "there is no cluster: `spwn cluster start` starts one")
    with StatusLine(err, "asking"):
        nodes = server.request("GET", "/cluster")
    if arguments.json:
        return out.json(nodes)
    if not nodes:
        return err.line("No machine has joined yet. `spwn cluster start` prints the command that does it.")
    rows = [
        [
            terminal.status("fail" if each["problem"] else "ok"),
            ("bold", each["name"]),
            f"{each['busy']} of {each['slots']}",
            " ".join(f"{name}={value}" for name, value in each["labels"].items()) or "-",
            each["problem"] or "",
        ]
        for each in nodes
    ]
    return out.table(["", "node", "busy", "labels", ""], rows)


def _role(arguments: Namespace, address: str, slots: int, *, is_head: bool) -> Role:
    try:
        address = as_address(address)
    except ValueError as error:
        raise SpwnError("invalid", f"{address!r} is no address: {error}") from None
    if slots < 0:
        raise SpwnError("invalid", "--slots cannot be below 0")
    name = arguments.name or socket.gethostname()[:63].strip(".-")
    if name == "local" or not re.fullmatch(_WORD, name, re.ASCII):
        raise SpwnError("invalid", f"a node cannot be called {name!r}: give --name {_SPELLING}, other than 'local'")
    for label in arguments.label:
        if not re.fullmatch(f"{_WORD}={_WORD}", label, re.ASCII):
            raise SpwnError("invalid", f"--label {label!r} is not KEY=VALUE, each of {_SPELLING}")
    labels = dict(each.split("=") for each in arguments.label)
    return Role(address=address, is_head=is_head, name=name if slots else None, slots=slots, labels=labels)


def _assume_role(membership: Membership, role: Role, token: str, doing: str) -> None:
    """Gives this machine a role and starts Ray. If Ray fails to start, the previous role is restored."""
    was, was_kept = (membership.role, membership.token), membership.is_kept
    if was == (role, token) and was_kept:
        return
    with StatusLine(err, doing):
        membership.take(role, token)
        try:
            membership.start()
        except BaseException:
            membership.take(was[0], was[1]) if was[0] and was[1] else membership.leave()
            if was_kept:
                membership.start()
            raise


def _own_address() -> str:
    """Gives this machine's first address on a private network."""
    found = (each.address for card in psutil.net_if_addrs().values() for each in card if each.family == socket.AF_INET)
    addresses = [each for each in map(ipaddress.ip_address, found) if not (each.is_global or each.is_link_local)]
    return str(min(addresses, key=lambda each: each.is_loopback))


def _address_in_use(home: Home) -> str | None:
    (settings := Settings(home.config)).reload()
    return settings.current.cluster.address


def _save_address(home: Home, address: str | None) -> None:
    """Sets or removes `[cluster]` in config.toml, preserving the rest of the file as it was written."""
    if address != _address_in_use(home):
        document = tomlkit.parse(read_text_file(home.config) if home.config.exists() else "")
        document.pop("cluster", None)
        document.update({"cluster": {"address": address}} if address else {})
        write_atomically(real_path(home.config), tomlkit.dumps(document).encode(), mode=0o600)
