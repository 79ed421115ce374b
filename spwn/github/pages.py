"""This module collects the pages of a listing. It gives all of the items, or raises.

GitHub ends some listings early, on a last page that looks like any other.
"""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from spwn.core import limits
from spwn.core.errors import SpwnError
from spwn.github.client import GitHub
from spwn.github.responses import body_of, next_page, query_of
from spwn.github.transport import Call

_MOST_TEXT = 4 * limits.PAYLOAD
_MOST_FOUND = 1000  # by a search, or by a filter on workflow runs
_SEARCH_RETRY_SECONDS = (1, 3)
_PART_OF_A_PULL = re.compile(r"(?P<pull>.*/pulls/\d+)/(?P<part>commits|files)")
_PULL_LIMITS = {"commits": (250, "commits"), "files": (3000, "changed_files")}
"""For each part of a pull request, this has the most that GitHub lists, and the field that says how many there are."""


class _Page(NamedTuple):
    items: list[Any]
    wrapper: dict[str, Any]
    """This is the object around the list, and is empty if there is none."""
    following: str | None
    size: int
    cached: bool


async def paginate(
    github: GitHub, path: str, headers: Mapping[str, str] | None = None, limit: int | None = None
) -> list[Any]:
    """Returns the items of every page of a REST listing, or only the first `limit` of them."""
    first = github.url_of(path if "per_page" in query_of(path) else f"{path}{'&' if '?' in path else '?'}per_page=100")
    url: str | None = first
    items: list[Any] = []
    seen: set[str] = set()
    size, total, skipped = 0, 0, _skipped(first)
    while url and url not in seen:
        seen.add(url)
        page = await _whole_page(github, Call("GET", url, headers or {}), path)
        if (size := size + page.size) > _MOST_TEXT:
            raise limits.too_large(f"the sum of the pages of {path}", _MOST_TEXT)
        items += page.items
        if limit and len(items) >= limit:
            return items[:limit]
        total = max(total, page.wrapper.get("total_count") or 0)
        is_search = "incomplete_results" in page.wrapper
        if is_search and total > _MOST_FOUND and not (limit and skipped + limit <= _MOST_FOUND):
            raise _cut_short(path, total, _MOST_FOUND)  # at once, since the other pages would use up the search limit
        url = page.following and github.url_of(page.following)
    if skipped + len(items) == _MOST_FOUND < total:
        raise _cut_short(path, total, _MOST_FOUND)
    await _require_all_of_pull(github, path, skipped + len(items))
    return items


async def _whole_page(github: GitHub, call: Call, path: str) -> _Page:
    page = await _page(github, call, path)
    afresh = call._replace(conditional=False)
    # An ETag covers only the body, so a full last page can be unchanged and yet no longer be the last.
    if page.cached and not page.following and len(page.items) == _page_size(call.url):
        page = await _page(github, afresh, path)
    retries = list(_SEARCH_RETRY_SECONDS)
    while page.wrapper.get("incomplete_results"):
        if not retries:
            why = f"GitHub ran out of time on {path}, so its results are incomplete: narrow the search, or try later"
            raise SpwnError("http", why, status=200)
        await asyncio.sleep(retries.pop(0))
        page = await _page(github, afresh, path)
    return page


async def _page(github: GitHub, call: Call, path: str) -> _Page:
    response = await github.request(call)
    body = body_of(response) or []
    wrapper = body if isinstance(body, dict) else {}
    items = _unwrapped(wrapper) if wrapper else body
    if not isinstance(items, list):
        raise SpwnError("invalid", f"{path} does not give a list: use spwn.github.rest")
    return _Page(items, wrapper, next_page(response), len(response.text), response.cached)


def _unwrapped(wrapper: dict[str, Any]) -> Any:
    """Returns the list of items in a page that wraps it in an object, or None if the object is not such a wrapper.

    A wrapper has a total beside its list, or few other keys. So a repository, with its `topics`, is not one.
    """
    if "total_commits" in wrapper:  # a comparison, whose files are not paged
        return wrapper.get("commits")
    if len(wrapper) > 2 and not any(key.startswith("total") for key in wrapper):
        return None
    return wrapper.get("items", next((each for each in wrapper.values() if isinstance(each, list)), None))


async def _require_all_of_pull(github: GitHub, path: str, listed: int) -> None:
    if found := _PART_OF_A_PULL.fullmatch(path.partition("?")[0]):
        most, field = _PULL_LIMITS[found["part"]]
        if listed == most and (total := (await github.rest("GET", found["pull"]))[field]) > most:
            raise _cut_short(path, total, most)


def _page_size(url: str) -> int:
    """Returns the page size that GitHub will use for `url`. It silently caps the size at 100."""
    asked = query_of(url).get("per_page", "")
    return min(int(asked), 100) if asked.isdecimal() else 30


def _skipped(url: str) -> int:
    page = query_of(url).get("page", "")
    return max(int(page) - 1, 0) * _page_size(url) if page.isdecimal() else 0


def _cut_short(path: str, total: int, most: int) -> SpwnError:
    advice = f"ask for less, or pass {{ limit: {most} }} to take only those"
    return SpwnError("too-large", f"{urlsplit(path).path} has {total} items, and GitHub lists only {most}: {advice}")
