"""How tool chains are laid out on disk: what must be shown of each, and what beside it must not.

Parts are listed, rather than left out, because logins are kept right next to them: `.cargo/credentials.toml`, a
virtual environment's `pip.conf`, Node's `etc/npmrc`, Maven's `conf/settings.xml`, conda's `.condarc`.
"""

from typing import NamedTuple

COMMON_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share")
"""What is shown of any folder that one tool chain was installed into."""

PARTS_IN_A_SHARED_FOLDER = (
    *("pyvenv.cfg", "lib/python3*", "lib/libpython3*", "lib64/python3*", "include/python3*"),
    *("lib/node_modules", "include/node"),
)
"""What is shown of a folder such as `~/.local`, whose `lib` and `share` hold other programs' data too."""

HARMLESS = ("README*", "LICENSE*", "CHANGELOG*", "NOTICE*", "CACHEDIR.TAG", ".gitignore", ".lock", "man")
"""These are not needed. But a folder that has nothing else beside its parts can be shown with a single mount."""

MORE_PARTS_BY_MARK = {
    "pyvenv.cfg": ("pyvenv.cfg",),
    "conda-meta": ("condabin", "ssl", "go", "compiler_compat", "*-conda*-linux-*"),
    "lib/python3*/os.py": (),
    "lib/pypy3*": (),
    "lib/node_modules": (),
    "include/node": (),
    "bin/yarn.js": ("package.json",),
    "lib/rustlib": (),
    "pkg/tool": ("pkg", "src", "api", "misc", "go.env", "VERSION"),
    "bin/java": ("conf", "jmods", "jre", "release"),
    "bin/m2.conf": ("boot", "conf/logging"),
    "lib/gradle-*": (),
    "lib/ruby": (),
    "lib/gcc": ("*-linux-*", "*-none-*"),
    "lib/clang": (),
    "libexec/git-core": (),
    "share/cmake-*": (),
}
"""A tool chain's folder is known by a mark in it. Of any other folder above a `bin`, only the programs are shown."""


class Manager(NamedTuple):
    """Keeps tool chains in a root folder, and picks one when a program is run."""

    program: str
    variable: str
    """Names the root. It is set inside, where the default would lead to the private home."""
    default_root: str
    parts: tuple[str, ...]
    linked_programs: str | None = None
    """Programs in the root that may be links to an installation elsewhere."""


_SHIMMED = ("bin", "libexec", "plugins", "shims", "versions", "version")

MANAGERS = (
    Manager("pyenv", "PYENV_ROOT", "~/.pyenv", (*_SHIMMED, "pyenv.d"), "versions/*/bin/python"),
    Manager("uv", "UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", ("cpython-*", "pypy-*")),
    Manager("rbenv", "RBENV_ROOT", "~/.rbenv", (*_SHIMMED, "rbenv.d")),
    Manager("nodenv", "NODENV_ROOT", "~/.nodenv", (*_SHIMMED, "nodenv.d")),
    Manager("rustup", "RUSTUP_HOME", "~/.rustup", ("toolchains", "settings.toml"), "toolchains/*/bin/rustc"),
    Manager("volta", "VOLTA_HOME", "~/.volta", ("bin", "tools", "layout.v*")),
    Manager("asdf", "ASDF_DATA_DIR", "~/.asdf", ("bin", "lib", "installs", "plugins", "shims", "version.txt")),
    Manager("mise", "MISE_DATA_DIR", "~/.local/share/mise", ("installs", "plugins", "shims", "migrations")),
    Manager("pnpm", "PNPM_HOME", "~/.local/share/pnpm", ("global", "nodejs", ".tools")),
    Manager(
        "brew",
        "HOMEBREW_PREFIX",
        "/home/linuxbrew/.linuxbrew",
        (*COMMON_PARTS, "Cellar", "opt", "etc/ca-certificates", "etc/openssl*/cert.pem", "etc/ld.so.cache"),
    ),
)
