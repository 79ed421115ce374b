"""Setting up sessions that have done some work, and finding that work afterwards."""

import json


def session_with(spwn, script, key="k", **options):
    """A session whose turn has run this script."""
    return spwn.result(f"""
        const session = await spwn.sessions.create({json.dumps({"key": key, "title": key, **options})});
        await session.prompt({json.dumps(f"run `{script}`")});
        return session;
    """)


def on(spwn, body, key="k"):
    return spwn.result(f"const session = await spwn.sessions.find('{key}');\n{body}")


def saved_ref(spwn):
    (line,) = [line for line in spwn.log() if "refs/spwn/" in line]
    return line.split()[-1]
