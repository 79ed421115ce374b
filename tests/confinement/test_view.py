"""What a confined process sees of the system, of `read` and of the folders on its PATH."""

import socket
import sys
from pathlib import Path

import pytest

from spwn.confinement import system
from spwn.confinement.layout import Layout, PathResolver
from spwn.core.errors import SpwnError
from tests.confinement.machine import CANARY, Machine


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_the_system_works_and_nothing_of_the_persons_is_seen(machine):
    machine.variables |= {"MY_NOTES": CANARY}
    assert machine.run("id -un; getent hosts localhost >/dev/null; echo ok | awk '{print}'").split() == [
        system.user_name(),
        "ok",
    ]
    assert machine.run("ls -d /etc/shadow /etc/ssl/private /etc/ssh /etc/gitconfig /var", check=False) == ""
    assert machine.canaries_seen() == []


def test_a_part_of_etc_is_shown_without_what_only_its_owner_may_read(machine):
    public = machine.write("etc/java/security", "")
    private = machine.write("etc/java/management/password", CANARY, 0o600)
    link = machine.link("etc/java/key", machine.user / ".ssh/id_rsa")
    (machine.user / ".ssh").chmod(0o700)
    layout, resolver = Layout(), PathResolver()
    system.show_public(str(public.parent), layout, resolver)
    assert [layout.reaches(resolver.follow(str(each))) for each in (public, private, link)] == [True, False, False]


def test_a_path_to_read_is_shown_through_its_links_and_cannot_be_written(machine):
    machine.plant("data/set/one", "data/beside")
    link = machine.link("shortcut", "data/set")
    machine.read = [link, machine.user / "missing", machine.link("loop", "loop")]
    assert machine.run(f"cat '{link}/one'; ! touch '{link}/two'") == CANARY
    assert machine.canaries_seen() == [str(machine.user / "data/set/one")]


def test_the_checkout_and_spwns_home_are_covered_in_a_folder_that_is_shown(machine):
    machine.plant("project/fixtures/one", "spwn.lock")
    machine.hidden.append(machine.user / "spwn.lock")
    machine.read = [machine.user, machine.project / "fixtures", machine.spwn_home]
    assert sorted(machine.canaries_seen()) == [f"{machine.user}/.ssh/id_rsa", f"{machine.project}/fixtures/one"]


@pytest.mark.parametrize("path", ["/", "/tmp", "/proc/self"])
def test_a_path_that_the_sandbox_has_its_own_of_cannot_be_read(machine, path):
    machine.read = [Path(path)]
    with pytest.raises(SpwnError, match="name a narrower path"):
        machine.view()


def test_links_in_the_private_home_are_not_followed(machine):
    planted = machine.link(machine.home / "bin", machine.script("private/tool", f"echo {CANARY}").parent)
    machine.add_to_path(planted)
    machine.programs, machine.read = [planted / "tool"], [planted]
    machine.variables["SSL_CERT_DIR"] = str(planted)
    assert machine.canaries_seen() == []
    assert [path.name for path in machine.home.iterdir()] == ["bin"]


def test_it_says_which_paths_can_be_opened_inside(machine):
    machine.plant("data/one", "other")
    machine.read = [machine.user / "data"]
    expected = {
        Path("/bin/sh"): True,
        machine.user / "data/one": True,
        machine.link("data/inward", "one"): True,
        machine.link("data/outward", "../other"): False,
        machine.link("unshown", "data/one"): False,
        machine.user / "data/missing": False,
        machine.project / ".env": False,
    }
    view = machine.view()
    assert {path: view.shows(path) for path in expected} == expected
    assert {path: machine.run(f"! head -c1 '{path}' >/dev/null || echo yes") == "yes" for path in expected} == expected


@pytest.mark.parametrize(("folder", "by_full_path"), [("data", False), ("data", True), ("node_modules/tool", True)])
def test_a_socket_in_what_is_shown_is_not_reached(tmp_path_factory, monkeypatch, folder, by_full_path):
    machine = Machine(tmp_path_factory.mktemp("s"))  # a socket's path must be short
    machine.programs = [Path(sys.executable), machine.script("node_modules/tool/run", "")]
    machine.read = [machine.write("data/file", "").parent]
    path = machine.user / folder / "s"
    monkeypatch.chdir(path.parent)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path) if by_full_path else path.name)
        listener.listen()
        connect = f"import socket; print(socket.socket(socket.AF_UNIX).connect_ex('{path}') == 0)"
        script = f"""test -d '{path.parent}'; '{sys.executable}' -c "{connect}" """
        assert machine.run(script) == "False"
        assert machine.run(script, more=("--ro-bind", path, path)) == "True"


@pytest.mark.parametrize("folder", [".", "bin", ".local/bin", "project", "project/bin", "src/other/bin"])
def test_of_a_folder_on_the_path_only_the_programs_are_seen(machine, folder):
    machine.script(f"{folder}/tool", "echo ran")
    machine.plant(f"{folder}/notes", f"{folder}/inner/notes")
    machine.plant(".local/share/app/login", ".local/lib/app/login", "src/other/lib/code", "project/lib/code")
    machine.link(f"{folder}/key", machine.user / ".ssh/id_rsa")
    machine.add_to_path(folder)
    assert machine.run("tool") == "ran"
    assert machine.canaries_seen() == []


def test_a_folder_of_thousands_of_links_takes_few_mounts(machine):
    without = len(machine.view().mounts)
    for number in range(3000):
        machine.link(f"links/true{number}", "/bin/true")
    machine.link("links/tool", machine.link("between/tool", machine.script("elsewhere/tool", "echo ran")))
    machine.plant("links/notes", "between/notes", "elsewhere/notes")
    machine.add_to_path("links")
    assert machine.run("true2999; tool") == "ran"
    assert len(machine.view().mounts) == without + 4
    assert machine.canaries_seen() == []


def test_a_program_that_is_installed_later_is_seen_by_the_next_sandbox(machine):
    machine.add_to_path("bin")
    assert machine.run("command -v tool", check=False) == ""
    current = machine.link("current", machine.script("one/tool", "echo one").parent)
    machine.link("bin/tool", current / "tool")
    assert machine.run("tool") == "one"
    current.unlink()
    current.symlink_to(machine.script("two/tool", "echo two").parent)
    assert machine.run("tool") == "two"


def test_certificates_are_carried_over_without_a_key_beside_them(machine):
    certificate = "-----BEGIN CERTIFICATE-----\nTUlJ\n-----END CERTIFICATE-----"
    bundle = machine.write("company/ca.pem", f"-----BEGIN PRIVATE KEY-----\n{CANARY}\n{certificate}\n")
    machine.link("certs/1a2b3c4d.0", bundle)
    machine.plant("company/ca.key", "certs/client.key")
    machine.variables["PIP_CERT"] = str(machine.user / "certs/1a2b3c4d.0")
    machine.variables |= {"NODE_EXTRA_CA_CERTS": str(bundle), "SSL_CERT_DIR": str(machine.user / "certs")}
    assert machine.run('cat "$NODE_EXTRA_CA_CERTS" "$PIP_CERT" "$SSL_CERT_DIR"/*') == "\n".join([certificate] * 3)
    assert machine.canaries_seen() == []
