"""Tables of how toolchains are laid out on disk, from which `toolchains.py` decides what a sandbox shows.

They are allowlists, because credentials are kept right next to the programs: `.cargo/credentials.toml`, a virtual
environment's `pip.conf`, Node's `etc/npmrc`, Maven's `conf/settings.xml`, conda's `.condarc`.
"""

from typing import NamedTuple

COMMON_PARTS = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share")
"""The parts that are shown of any toolchain's installation prefix."""

PARTS_IN_A_SHARED_FOLDER = (
    *("pyvenv.cfg", "lib/python3*", "lib/libpython3*", "lib64/python3*", "include/python3*"),
    *("lib/node_modules", "include/node"),
)
"""The parts that are shown of a prefix such as `~/.local`, whose `lib` and `share` hold other programs' data too."""

HARMLESS = ("README*", "LICENSE*", "CHANGELOG*", "NOTICE*", "CACHEDIR.TAG", ".gitignore", ".lock", "man")
"""Entries that are not needed, but are safe to show. A prefix with no other extras takes a single mount."""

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
"""Maps a path that identifies a kind of toolchain to the further parts that it needs.

Of a prefix that has none of these paths, only the programs are shown.
"""


class Manager(NamedTuple):
    """A version manager, such as pyenv, which keeps toolchains in a root folder and picks one for each command."""

    program: str
    variable: str
    """The variable that names the root. It is set in the sandbox, where the default would be under the wrong home."""
    default_root: str
    parts: tuple[str, ...]
    linked_programs: str | None = None
    """A glob for programs in the root that may be symlinks to an installation elsewhere."""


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
