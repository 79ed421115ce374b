"""A real cluster on one machine. The head and each node have a network of their own, joined by cables to one bridge.

A node also has its own processes, and sees an empty disk where the coordinator has its project and its home.
"""

import ctypes
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from tests.support.confining import confine_the_simulated_agent
from tests.support.project import NODE_PROGRAMS, wait_until
from tests.support.real_agents import NODE

HEAD = "10.77.0.1"
_CLONE_NEWNET = 0x40000000
_SPWN = Path(sys.executable).with_name("spwn")
_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"


def why_no_cluster():
    if os.geteuid() != 0 or not all(shutil.which(each, path=_SYSTEM_PATH) for each in ("bwrap", "ip", "pkill")):
        return "a cluster in namespaces needs root, bubblewrap, iproute2 and procps"
    return None


class Host:
    """It lasts for as long as this process has its input open."""

    def __init__(self, *namespaces):
        command = ["unshare", "--net", *namespaces, "sh", "-c", "echo; cat; :"]
        self._holder = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert (said := self._holder.stdout.readline()) == b"\n", said
        holder = psutil.Process(self._holder.pid)
        self.first = holder.children()[0] if "--fork" in namespaces else holder
        self.enter = ["nsenter", f"--target={self.first.pid}", "--net", *["--mount", "--pid"] * bool(namespaces)]
        self.env = {"PATH": _SYSTEM_PATH}
        self.sh("ip link set lo up")

    def sh(self, script, *, code=0, **env):
        done = subprocess.run(
            [*self.enter, "sh", "-c", script], env={**self.env, **env}, capture_output=True, text=True, timeout=120
        )
        assert code in (None, done.returncode) and "Traceback" not in done.stderr, done.stdout + done.stderr
        return done

    def close(self):
        self._holder.communicate()


class Node(Host):
    def __init__(self, cluster, name, number):
        super().__init__("--pid", "--fork", "--mount-proc")
        self.name, self._cluster, self._cable = name, cluster, f"cable{number}"
        self.disk = disk = cluster.spwn.scratch
        cluster.head.sh(f"ip link add {self._cable} master bridge0 up type veth peer name eth0 netns {self.first.pid}")
        self.sh(f"ip address add 10.77.0.{number}/24 dev eth0 && ip link set eth0 up")
        self.sh(
            'for each in "$DISK" /tmp/spwn-0 /dev/shm; do mount -t tmpfs -o mode=700 none "$each"; done', DISK=str(disk)
        )
        self.env = {"PATH": f"{disk}/node/bin:{_SYSTEM_PATH}", "HOME": f"{disk}/node", "LANG": "C.UTF-8"}
        self.sh('mkdir -p "$HOME/bin"')
        self.install(_SPWN, shutil.which("git"))

    def install(self, *programs):
        self.sh(f'ln -sf {shlex.join(map(str, programs))} "$HOME/bin/"')

    def install_agents(self):
        self.install(NODE, NODE_PROGRAMS / "claude-agent-acp", NODE_PROGRAMS / "codex-acp")

    def join(self, *options, code=0, **env):
        command = shlex.join(["spwn", "cluster", "join", self._cluster.address, f"--name={self.name}", *options])
        return self.sh(command, code=code, **{"SPWN_CLUSTER_TOKEN": self._cluster.token, **env})

    def kill(self):
        """As when its power is cut."""
        self.cut()
        self.first.kill()

    def cut(self):
        self._cluster.head.sh(f"ip link set {self._cable} nomaster")

    def mend(self):
        self._cluster.head.sh(f"ip link set {self._cable} master bridge0")

    def processes(self):
        """Gives the command line of each, apart from those that only keep the node in being."""
        found = self.sh("ps -e -o stat=,args=").stdout.splitlines()
        commands = [line.split(None, 1)[1] for line in found if not line.startswith("Z")]
        return [each for each in commands if not each.startswith(("sh -c echo; cat", "cat", "ps -e", "sh -c ps -e"))]

    def sandboxed(self):
        return [each for each in self.processes() if not any(word in each for word in ("ray", "spwn.cluster.keeper"))]

    def sleepers(self):
        return [each for each in self.processes() if each.startswith("sleep ")]

    def wake(self):
        self.sh("pkill -x sleep", code=None)

    def has(self, text):
        """Tells whether `text` is in any file on its disk, or among any of its processes' variables."""
        search = ["grep", "-rlsaF", "-Dskip", text]
        return bool(self.sh(f'{shlex.join(search)} "$HOME" /tmp/spwn-0 /proc/[0-9]*/environ', code=None).stdout)

    def bytes_carried(self):
        return sum(map(int, self.sh("grep eth0 /proc/net/dev").stdout.split(":")[1].split()[0:9:8]))


class Cluster:
    """It makes `spwn`, a scratch project, the coordinator. Its simulated agent is confined."""

    def __init__(self, spwn):
        self.spwn, self.head, self.nodes = spwn, Host(), {}
        self.head.sh(f"ip link add bridge0 up type bridge && ip address add {HEAD}/24 dev bridge0")
        self._definition = confine_the_simulated_agent(spwn)
        spwn.add_program("spwn", f'exec {shlex.join([*self.head.enter, str(_SPWN)])} "$@"')

    def use_the_script(self, text):
        """Gives the simulated agent its script."""
        was, file = self.spwn.env["SPWN_SIMULATED_SCRIPT"], self.spwn.write(self.spwn.scratch / "script.toml", text)
        self._definition.write_text(self._definition.read_text().replace(was, str(file)))

    def start(self, *options):
        started = self.spwn.json("cluster", "start", *options)
        self.address, self.token = started["address"], started["token"]

    def plug_in(self, name):
        self.nodes[name] = Node(self, name, len(self.nodes) + 2)
        return self.nodes[name]

    def join(self, **options_by_name):
        nodes = {self.plug_in(name): options.split() for name, options in options_by_name.items()}
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda node: node.join(*nodes[node]), nodes))
        wait_until(lambda: all(self.status().get(name, {}).get("alive") for name in options_by_name), 60)
        return list(nodes)

    def status(self):
        return {each["name"]: each for each in self.spwn.json("cluster", "status")}

    def on_the_head(self, make):
        """Calls `make` in the head's network, so that a server which it opens is on the coordinator's loopback."""

        def enter_and_make():
            with Path(f"/proc/{self.head.first.pid}/ns/net").open("rb") as network:
                assert ctypes.CDLL(None).setns(network.fileno(), _CLONE_NEWNET) == 0
            return make()

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(enter_and_make).result()

    def close(self):
        try:
            self.spwn.close()
        finally:
            self.spwn("cluster", "leave")
            (self.spwn.scratch / "bin/spwn").unlink()
            for host in (*self.nodes.values(), self.head):
                host.close()
