"""Starts the `release` example, puts its question to whoever runs this, and reports how it ended.

    python release.py owner/name v1.2.0

It is safe to run again: the version is the run's id, so a second call joins the first one's run.
"""

import sys
import time
from collections.abc import Callable

import spwn


def release(client: spwn.Client, repo: str, version: str, ask: Callable[[str], str]) -> str:
    run = client.start("release", {"repo": repo, "version": version}, id=version).run
    while run.wait(timeout=3600).status == "restarting":
        time.sleep(1)
    for item in client.inbox():
        if item.run == run.ref and item.kind == "question":
            client.reply(item, ask(f"{item.text}\n[{'/'.join(item.options)}] "))
    ended = run.wait(final=True, timeout=600)
    if ended.status != "finished":
        return f"{run.ref} is {ended.status}: {ended.error}"
    return ended.result["url"] if ended.result["published"] else f"Not published: {ended.result['why']}"


if __name__ == "__main__":
    try:
        print(release(spwn.Client(), sys.argv[1], sys.argv[2], input))
    except spwn.ClientError as error:
        sys.exit(f"{error.code}: {error}")
