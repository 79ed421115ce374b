"""Compares another release of spwn with this one, such as a client's or that of a backup."""

from spwn import __version__


def is_newer(version: str) -> bool:
    return _numbers(version) > _numbers(__version__)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".") if part.isdecimal()]
