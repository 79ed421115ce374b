"""`spwn test`: runs a project's workflow tests in this process, and prints their results."""

import textwrap
import time
from argparse import Namespace
from pathlib import Path

from spwn.cli.status_line import StatusLine
from spwn.cli.terminal import duration, err, out
from spwn.client.transport import Transport
from spwn.core.errors import SpwnError
from spwn.core.project import Project
from spwn.tester.runner import Result, run_tests

_MARKS = {"passed": ("green", "  ✓ "), "failed": ("red", "  ✗ "), "skipped": ("yellow", "  - ")}


def run(server: Transport, arguments: Namespace) -> int:
    found = server.request("PUT", "/allowed", on=True) if arguments.allow else server.request("GET", "/project")
    if not found["allowed"]:
        why = "tests run their workflows' commands and hooks. Read them, then run `spwn allow`"
        raise SpwnError("denied", f"workflows in {found['project']['dir']} are not allowed yet: {why}")
    project, results, started = Project.around(Path.cwd()), list[Result](), time.monotonic()
    if (project.dir / ".spwn" / "tests").is_dir():
        with StatusLine(err, "testing") as live:

            def note(result: Result) -> None:
                if not arguments.json:
                    live.write(out, _shown(result, is_first=not results or results[-1].file != result.file))
                results.append(result)
                live.show(f"testing: {len(results)} done, {sum(each.status == 'failed' for each in results)} failed")

            run_tests(project, server.home, arguments.filter, note)
    if not results:
        if arguments.filter:
            why = f"no test matches {' or '.join(arguments.filter)}: give a part of a file's name, or of a test's"
        else:
            why = "no test is in .spwn/tests/NAME.test.ts: `spwn new NAME` writes one beside a starter"
        raise SpwnError("not-found", why)
    counts = {status: sum(result.status == status for result in results) for status in _MARKS}
    if arguments.json:
        out.json({"ok": not counts["failed"], **counts, "tests": [result._asdict() for result in results]})
    else:
        summary = ", ".join(f"{count} {status}" for status, count in counts.items() if count)
        out.line(
            "\n",
            ("red" if counts["failed"] else "green", summary),
            ("dim", f" in {duration(time.monotonic() - started)}"),
        )
    return int(counts["failed"] > 0)


def _shown(result: Result, *, is_first: bool) -> str:
    lines = [out.paint(("bold", result.file))] if is_first else []
    took = f" {duration(result.ms / 1000)}" if result.ms else ""
    lines.append(out.paint(_MARKS[result.status], result.name or "it cannot be loaded", ("dim", took)))
    lines += [out.paint(("red", textwrap.indent(result.error, " " * 6)))] if result.error else []
    lines += [out.paint(("dim", textwrap.indent(said, " " * 6))) for said in result.output]
    return "".join(f"{line}\n" for line in lines)
