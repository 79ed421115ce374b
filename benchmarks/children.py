"""What a child run adds to the work that it does."""

import statistics

from benchmarks.harness import report, scratch_project
from tests.support.project import ScratchProject

CALLS = 200
KINDS: dict[str, tuple[str, dict[str, object]]] = {
    "a child run": ("{}", {}),
    "with a key": ("{ key: n }", {}),
    "with a key, in an event run": ("{ key: n }", {"events": {}}),
}
TIMED = """
    const times = [];
    for (let n = 0; n < %d; n++) {
      const started = performance.now();
      await spwn.call("child", { n }, %s);
      times.push(performance.now() - started);
    }
    return times;
"""


def child_runs(spwn: ScratchProject) -> None:
    spwn.main("return inputs.n;", name="child", meta={"inputs": {"n": {"default": 0}}})
    for what, (options, meta) in KINDS.items():
        times = spwn.result(TIMED % (CALLS, options), meta=meta)
        report(f"{what}, from the call to its result", statistics.median(times), "ms", 5)


MEASURES = [child_runs]

if __name__ == "__main__":
    with scratch_project() as project:
        child_runs(project)
