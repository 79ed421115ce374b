"""Packages for tests: written by hand, or the real ones in npm's and pnpm's layouts."""

import json
import os
import shutil
import subprocess

from spwn.engine.packages.installed import Packages
from spwn.runs.folder import Folder
from tests.support.project import ROOT

INSTALLED = (ROOT / "tests/npm/node_modules").resolve()
POPULAR = ("zod", "yaml", "semver", "date-fns", "lodash", "marked", "@octokit/core")


def write_files(folder, files):
    """Each value is bytes, text, or a value to write as JSON."""
    for name, content in files.items():
        text = content if isinstance(content, bytes | str) else json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def folder_of(project):
    return Folder(project / ".spwn/workflows", Packages(project / ".spwn/workflows", project, project / "cache"))


def in_node(folder, program, *options):
    """Gives the JSON that an ES module prints when Node runs it in `folder`."""
    command = [shutil.which("node"), "--no-warnings", *options, "--input-type=module"]
    return json.loads(subprocess.check_output(command, input=program.encode(), cwd=folder, env={}))


def install_as_npm(project):
    (project / "node_modules").symlink_to(INSTALLED)


def install_with_pnpm(project):
    """Has pnpm lay out the popular packages, from the copies that npm has installed."""
    folders = {name: INSTALLED / name for name in POPULAR}
    for folder in (reached := list(folders.values())):
        for name in json.loads((folder / "package.json").read_text()).get("dependencies", {}).keys() - folders.keys():
            folders[name] = next(
                filter(os.path.isdir, (above / "node_modules" / name for above in (folder, *folder.parents)))
            )
            reached.append(folders[name])
    sources = {name: f"file:{folder}" for name, folder in folders.items()}
    manifest = {"dependencies": {name: sources[name] for name in POPULAR}, "pnpm": {"overrides": sources}}
    write_files(project, {"package.json": manifest, ".npmrc": "update-notifier=false\nhoist=false\n"})
    command = [shutil.which("node"), INSTALLED / ".bin/pnpm", "install", "--offline", "--ignore-scripts", "--silent"]
    subprocess.run(command, cwd=project, env={"HOME": str(project.parent / "pnpm")}, check=True)


def install_zod(spwn):
    shutil.copytree(INSTALLED / "zod", spwn.dir / "node_modules/zod")
