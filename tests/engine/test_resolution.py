"""Packages are resolved as Node resolves them."""

import json
import random

import pytest

from tests.support.packages import POPULAR, folder_of, in_node, install_as_npm, install_with_pnpm, write_files

RESOLVE = """
    import { existsSync, realpathSync } from "node:fs";
    import { createRequire } from "node:module";
    import { fileURLToPath, pathToFileURL } from "node:url";
    const resolvers = {
      imports: (importer, specifier) => fileURLToPath(import.meta.resolve(specifier, pathToFileURL(importer))),
      requires: (importer, specifier) => createRequire(importer).resolve(specifier),
    };
    console.log(JSON.stringify(%s.map(([syntax, ...rest]) => {
      try { return realpathSync(resolvers[syntax](...rest)); } catch { return null; }
    })));
"""
SUBPATHS = ("zod/mini", "zod/v3", "zod/package.json", "zod/v4/locales/de.js", "zod/absent", "date-fns/locale/de", "date-fns/addDays",
            "semver/functions/gt.js", "lodash/fp/map.js", "lodash/chunk.js", "marked/lib/marked.esm.js")  # fmt: skip


def compare(project, specifiers):
    """Gives each import that `specifiers` lead to, with the file that is found for it here and in Node, or None."""
    write_files(project, {".spwn/workflows/w.js": "".join(f"import '{each}';" for each in specifiers)})

    def path_of(key):
        return str((project / (key[1:] if key.startswith("/") else f".spwn/workflows/{key}")).resolve())

    ours = {
        (syntax, path_of(key), specifier): path_of(target) if isinstance(target, str) else None
        for key, source in folder_of(project).scan().items()
        for syntax in ("imports", "requires")
        for specifier, target in getattr(source, syntax).items()
    }
    theirs = in_node(project, RESOLVE % json.dumps(list(ours)), "--experimental-import-meta-resolve")
    return list(zip(ours, ours.values(), theirs, strict=True))


@pytest.mark.parametrize("install", [install_as_npm, pytest.param(install_with_pnpm, marks=pytest.mark.thorough)])
def test_every_import_in_popular_packages_leads_where_it_does_in_node(tmp_path, install):
    (project := tmp_path / "project").mkdir()
    install(project)
    compared = compare(project, POPULAR + SUBPATHS)
    ((asked, ours, theirs),) = [each for each in compared if each[1] != each[2]]
    assert asked[2] == "yaml" and ours.endswith("browser/index.js") and theirs.endswith("dist/index.js")
    assert sum(ours is not None for _, ours, _ in compared) > 1500


def test_exports_are_read_as_node_reads_them(tmp_path):
    chance = random.Random(1)
    files = ("a.js", "b.js", "lib/a.js", "lib/b.js")
    paths = (
        *(f"./{file}" for file in files),
        "./*.js",
        "./lib/*",
        "./lib/*.js",
        "./*",
        "../a.js",
        "a.js",
        "./lib/../a.js",
    )
    asked = ("", "/a", "/b", "/a.js", "/lib/a", "/lib/b.js", "/lib/../a")

    def target(depth=0):
        kind = chance.choice(
            ("path", "path", "path", "null", "list", "conditions", "conditions")[: 7 if depth < 2 else 4]
        )
        if kind == "list":
            return [target(depth + 1) for _ in range(chance.randrange(3))]
        if kind == "conditions":
            return {
                name: target(depth + 1)
                for name in chance.sample(("import", "require", "default", "types", "browser"), 3)
            }
        return chance.choice(paths) if kind == "path" else None

    for number in range(120):
        table = {key: target() for key in chance.sample((".", "./a", "./*", "./*.js", "./lib/*", "./lib/*.js"), 4)}
        package = {
            "package.json": {"exports": table if number % 5 else (target() or "./a.js")},
            **dict.fromkeys(files, ""),
        }
        write_files(tmp_path / f"node_modules/p{number}", package)
    specifiers = [f"p{number}{subpath}" for number in range(120) for subpath in asked]
    write_files(tmp_path, {"node_modules/all/index.js": "".join(f"require('{each}');" for each in specifiers)})
    compared = compare(tmp_path, ["all", *specifiers])
    assert [each for each in compared if each[1] != each[2]] == []
    assert sum(ours is not None for _, ours, _ in compared) > 200
