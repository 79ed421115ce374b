"""`allow` and `deny` against the shell's tricks, and against what bash itself runs."""

import random
import subprocess

import pytest

from spwn.agents.policy import is_allowed, require_valid, why_denied

ALLOW = ["make test", "git log *", "tail *", "CI=1 npm test", "npm run test:*"]
DENY = ["rm *", "git push", "make deploy"]


@pytest.mark.parametrize(
    "command",
    [
        "make test",
        "  make   'test'  # the tests",
        "git log",
        "git log --oneline -- '*.py' src/*.c \"$BASE\"",
        "make test 2>&1 | tail -n 5 && git log -1; make test > /dev/null",
        "git log $(git log -1 --format=%h)",
        "(make test) &",
        "CI=1 npm test",
        "npm run test:unit",
        "make \\\n  test",
    ],
)
def test_what_is_listed_is_granted(command):
    assert is_allowed(command, ALLOW) and not why_denied(command, DENY)


@pytest.mark.parametrize(
    "command",
    [
        *(f"make test{joint}touch x" for joint in (" && ", " || ", ";", " | ", " & ", "\n", "\r", " |& ")),
        *("git log $(touch x)", "git log `touch x`", 'git log "$(touch x)"', "git log <(touch x)"),
        *("git log `git log \\`touch x\\``", "git log ${A:=$(touch x)}", "git log ${A@P}", "git log $((a[0]))"),
        *("make test > x", "make test >> x", "make test &> x", "make test >&x", "make test < x", "> x make test"),
        *("make test > /dev/null deploy", "make test >/dev/null/../../x", "tail <<EOF\n$(touch x)\nEOF"),
        *("PATH=. make test", "CI=2 npm test", "CI=1 A=1 npm test", "npm test", "PATH=.; make test", "export A=1"),
        *("make test deploy", "make", "make tests", "git logs", "./make test", "$MAKE test", "make $T", "mak? test"),
        *("make() { touch x; }; make test", "for PATH in .; do make test; done", "bash -c 'make test'"),
        *("make 'test", "make test (", "", "# make test", "make\\ test", "'make test'", "make\x0ctest", "((PATH=0))"),
    ],
)
def test_nothing_else_is_granted(command):
    assert not is_allowed(command, ALLOW)


@pytest.mark.parametrize(
    "command",
    [
        *("rm x", "rm", "/bin/rm x", "'r'm x", "\\rm x", "r\\\nm x", "A=1 rm x", "ls; rm x", "ls | rm x", "(rm x)"),
        *("echo $(rm x)", "echo `rm x`", "cat <(rm x)", "cat <<E\n$(rm x)\nE", "cat <<E\n`rm x`\nE", "A=$(rm x)"),
        *("if true; then rm x; fi", "f() { rm x; }", "env A=1 rm x", "sudo -u me rm x", "ls | xargs -n1 rm"),
        *("find . -exec rm {} +", "sh -c 'rm x'", 'bash -lc "ls; rm $X"', "eval 'rm x'", "time rm x", "! rm x"),
        *("$X x", "${X}m x", "$'\\x72m' x", "/bin/r? x", "{rm,x}", "eval $X", "echo 'unclosed"),
        *("git push", "git push origin main", "git -C . push", "git $WHAT", "git > log push", "git pu$X"),
        *("make -j4 deploy", "make deploy now", "uv run make deploy", "bash <<'E'\ngit push\nE", "echo ls | sh"),
        'echo "<<\'E\'\n"; rm x; echo "\nE\n"',
    ],
)
def test_what_may_be_denied_is_refused(command):
    assert why_denied(command, DENY)


@pytest.mark.parametrize(
    "command",
    [
        *(
            "python3 - <<'E' 2>&1 | tail -5\nrm\\\n\u00a0x\r\nE",
            "cat > a <<'E'\n" + "rm x\n" * 50_000 + "E",
            "echo 'a\u3000b'",
        ),
        *(
            "ls | xargs grep -n rm",
            "command -v rm",
            'git --no-pager diff "$A"',
            "find . -name rm -exec sh -c 'ls $1' _ {} +",
        ),
        *("echo rm x", "rmdir x", "git commit -m push", "git log $X", "make deploy-docs", 'git -C "$D" status'),
        "git commit -m \"$(cat <<'EOF'\nDo not `rm` it\nEOF\n)\"",
        *("for f in *.py; do wc -l $f; done", "~/bin/tool x", "$HOME/bin/tool", "timeout 5 make"),
    ],
    ids=lambda command: command[:40],
)
def test_what_is_not_denied_is_left_alone(command):
    assert not why_denied(command, DENY)


def test_a_star_in_deny_takes_any_words():
    deny = ["git push * --force", "curl *example.com*"]
    assert all(
        why_denied(each, deny) for each in ("git push a b --force", "git push --force", "curl -s x example.com/")
    )
    assert not any(why_denied(each, deny) for each in ("git push a b", "curl example.org"))


def test_a_pattern_takes_its_own_text_and_its_options_in_any_order():
    for each in ("rm -rf ~", "git diff HEAD~1", "ls *.py"):
        assert why_denied(each, [each]) and is_allowed(each, [each])
    assert why_denied("rm x -f -r", ["rm -rf"]) and not why_denied('rm -f "$A"', ["rm -rf"])


@pytest.mark.parametrize("pattern", ["", "make test && ls", "ls > x", "echo $(ls)", "'open", "A=1"])
def test_a_pattern_is_one_command(pattern):
    with pytest.raises(ValueError, match="is not one command"):
        require_valid(pattern)


def test_the_policy_agrees_with_what_bash_runs(tmp_path):
    pieces = [
        *["ok", "ok a", "ok", "bad", "bad a", " ", " ", " ", ";", " && ", "|", "\n"] * 3,
        *(
            "&",
            "$(",
            ")",
            "(",
            "`",
            "'",
            '"',
            "\\",
            "\\\n",
            "#",
            "{ ",
            "; }",
            "A=",
            "$A",
            "${A:-",
            "}",
            "<(",
            ">",
            "2>&1",
        ),
        *("$(bad)", "`bad`", "<<E\n", "\nE\n", "!", "=", "\t", "$", "''", "b", "ad"),
    ]
    prelude = 'ok() { :; }; command_not_found_handle() { echo "$1" >&9; }; exec 9>&1 >/dev/null 2>&1; PATH=/none; eval "$1"; wait'
    chance, granted, let_through = random.Random(1), 0, 0
    while let_through < 600:
        command = chance.choice(["", "ok "]) + "".join(chance.choices(pieces, k=chance.randint(1, 8)))
        is_granted = is_allowed(command, ["ok *"])
        if is_granted or ("bad" in command and not why_denied(command, ["bad"])):
            ran = subprocess.run(["bash", "-c", prelude, "bash", command], cwd=tmp_path, input=b"", capture_output=True)
            made = [each.unlink() for each in tmp_path.iterdir()]
            assert not (ran.stdout or made) if is_granted else b"bad" not in ran.stdout.split(b"\n"), command
            granted, let_through = granted + is_granted, let_through + 1
    assert granted > 100
