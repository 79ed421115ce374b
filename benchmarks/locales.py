"""How fast local time, formatting and ordering are."""

from benchmarks.harness import report
from tests.support.project import ScratchProject

DATA = """
    const dates = Array.from({ length: 10_000 }, () => new Date(1.6e12 + Math.random() * 1.5e11));
    const numbers = dates.map((date) => date / 1e5), texts = dates.map((date) => date.toISOString());
    const names = dates.map(() => `file ${Math.random().toString(36)}`);
"""
WORK = {
    "the server's first use of Intl": "dates[0].toLocaleString()",
    "a later run's first use of Intl": "dates[0].toLocaleString()",
    "10,000 dates: getHours": "dates.map((date) => date.getHours())",
    "10,000 dates: parsing": "texts.map((text) => new Date(text))",
    "10,000 dates: toLocaleDateString": "dates.map((date) => date.toLocaleDateString('en-CA', { timeZone: 'Asia/Tokyo' }))",
    "10,000 numbers: toLocaleString": "numbers.map((n) => n.toLocaleString('en', { style: 'currency', currency: 'USD' }))",
    "10,000 strings: a sort with localeCompare": "names.sort((a, b) => a.localeCompare(b))",
    "10,000 strings: the same, with options": "names.sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))",
}


def locales(spwn: ScratchProject) -> None:
    for name, work in WORK.items():
        body = f"{DATA} const start = performance.now(); {work}; return performance.now() - start;"
        report(name, spwn.result(body, env={"TZ": "Europe/Paris"}), "ms")


MEASURES = [locales]
