"""This package gives the verdict on one commit, from its checks and from what its pull request requires."""

from spwn.github.checks.waiting import ChecksOutcome, wait_for_checks

__all__ = ["ChecksOutcome", "wait_for_checks"]
