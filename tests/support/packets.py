"""A packet beside a scratch project, used through `spwn packet`."""

import json

import yaml

from tests.support.project import ROOT

AT_ONCE = {"retry": {"base_delay_ms": 0}}


class Packet:
    def __init__(self, spwn):
        self.spwn, self.root = spwn, spwn.scratch / "my packet"
        self.manifest()

    def __call__(self, command, *arguments, **options):
        return self.spwn("packet", command, str(self.root), *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def manifest(self, **fields):
        fields = {
            "provider": "simulated",
            "repos": {"app": {"path": str(self.spwn.dir), "default": True}},
            "recovery": AT_ONCE,
            **fields,
        }
        self.spwn.write(self.root / "prompt_runner_packet.md", f"---\n{yaml.safe_dump(fields)}---\n")

    def prompt(self, number, *attempts, body="", **fields):
        """Writes a prompt. By default its contract wants NUMBER.txt, and its simulated agent writes that."""
        simulate = {"attempts": list(attempts) or [writes(f"{number}.txt")], "resume": fields.pop("resume", None)}
        fields = {
            "verify": {"files_exist": [f"{number}.txt"]},
            "simulate": {k: v for k, v in simulate.items() if v},
            **fields,
        }
        return self.spwn.write(
            self.root / f"prompts/{number:02}_step.prompt.md",
            f"---\n{yaml.safe_dump(fields)}---\n# Step {number}\n{body}\n",
        )

    def state(self, number):
        return self.json("status")["prompts"][f"{number:02}"]

    def modes(self, number):
        return [attempt["mode"] for attempt in self.state(number).get("attempts", [])]

    def planned(self, *arguments):
        return [int(prompt["id"]) for prompt in self.json("plan", *arguments)["prompts"]]

    def last_text(self):
        return self.spwn.json("session", "show", self.spwn.json("sessions")[-1]["id"])["transcript"][0]["blocks"][0][
            "text"
        ]

    def use_agent(self, *commands, **manifest):
        """Sets up a real agent process, which runs the next of the commands in each session."""
        count = self.spwn.scratch / "count"
        cases = "".join(f"{n}) {command};; " for n, command in enumerate(commands, 1))
        step = json.dumps(f"echo >> '{count}'; case $(wc -l < '{count}') in {cases}esac")
        self.spwn.env["SPWN_SIMULATED_SCRIPT"] = str(
            self.spwn.write(self.spwn.scratch / "script.toml", f"[[turn]]\nsteps = [{{ run = {step} }}]")
        )
        self.spwn.write(
            self.spwn.home / "agents/cursor.toml", (ROOT / "spwn/agents/builtin/simulated.toml").read_text()
        )
        self.manifest(provider="cursor", **manifest)


def writes(*paths, **more):
    return {"writes": [{"path": path, "text": "done\n"} for path in paths], **more}


def fails(kind, **more):
    return {"error": {"kind": kind, "message": "it broke", **more}}
