"""A packet that commits in a person's own checkout holds secrets back, as a session does."""

import json

VALUE = "canary-0123456789-abcdef"


def test_a_file_with_a_value_of_spwn_secret_stays_uncommitted(spwn):
    spwn("secret", "set", "DEPLOY_KEY", input=VALUE)
    writes = [{"path": "settings.txt", "text": f"use {VALUE}"}, {"path": "notes.txt", "text": "Done"}]
    prompt = {"verify": {"files_exist": ["notes.txt"]}, "simulate": {"attempts": [{"writes": writes}]}}
    spwn.write("../plan/prompt_runner_packet.md", f"---\nprovider: simulated\nrepos: {{app: '{spwn.dir}'}}\n---\n")
    spwn.write("../plan/prompts/01_write.prompt.md", f"---\n{json.dumps(prompt)}\n---\nWrite.\n")
    spwn("packet", "run", "../plan")
    assert spwn.git("status", "--short") == "?? settings.txt"
