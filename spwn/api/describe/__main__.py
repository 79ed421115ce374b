"""`make generate` runs this in a checkout, to bring the files that are derived from the declarations up to date."""

from pathlib import Path

from spwn.api.describe import python, route_table, typescript

_TYPES_START = "// From here on, this file is generated from the server's own declarations.\n\n"
_TABLE_START, _TABLE_END = "<!-- `make generate` writes this table. -->\n\n", "\n<!-- End of the table. -->\n"


def generated_files(root: Path) -> dict[Path, str]:
    """Gives the text that each file should have. What is written by hand in a file is kept as it is."""
    types, page = root / "stubs/spwn.d.ts", root / "docs/http.md"
    declarations = types.read_text().partition(_TYPES_START)[0] + _TYPES_START + typescript.declarations()
    before, after = page.read_text().partition(_TABLE_START)[0], page.read_text().partition(_TABLE_END)[2]
    return {
        types: declarations,
        page: f"{before}{_TABLE_START}{route_table.table()}{_TABLE_END}{after}",
        root / "spwn/client/results.py": python.module(),
    }


if __name__ == "__main__":
    for path, text in generated_files(Path.cwd()).items():
        path.write_text(text)
