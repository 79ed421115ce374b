"""The entry point for either end. Its arguments are `send` or `receive`, and the `Job` as JSON."""

import json
import sys

from spwn.cluster.file_sync.job import STATE_MISSING, TREE, Job


def main(role: str, described: str) -> None:
    job = Job(described)
    if TREE in job.roots and not (job.has_state or job.is_first or job.is_fetch):
        sys.exit(STATE_MISSING)
    try:
        _send(job) if role == "send" else _receive(job)
    except (OSError, EOFError, ValueError) as error:
        sys.exit(str(error))


def _send(job: Job) -> None:
    from spwn.cluster.file_sync.sender import Sender

    with open(1, "wb") as out:
        Sender(job, out).send()
    if sys.stdin.read():
        job.save()


def _receive(job: Job) -> None:
    from spwn.cluster.file_sync.receiver import Receiver

    with open(0, "rb") as source:
        (receiver := Receiver(job, source)).receive()
    job.save()
    is_in_sync = receiver.sender_had_state and job.has_state
    print(json.dumps({"overwritten": receiver.overwritten, "leftBehind": receiver.left_behind, "isInSync": is_in_sync}))
