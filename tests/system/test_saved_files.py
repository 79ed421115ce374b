"""Files as people save them give the clean file's result, or an error that names the cause."""

import unicodedata

import pytest

SAVES = {
    "clean": lambda text: text.encode(),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "stray spaces and lines": lambda text: ("\n" + text.replace("\n", " \t\n\n").rstrip("\n")).encode(),
}
FILES = {
    "{home}/config.toml": 'default_agent = " Café"\n[env]\nWORD = "né"\n',
    f".spwn/agents/{unicodedata.normalize('NFD', 'CAFÉ')}.TOML": 'name = "Le café"\ncommand = ["{python}", "-m", "spwn.agents.simulated"]\n',
    ".spwn/simulated.toml": '[[turn]]\nwhen = "Écris"\nsteps = [{ say = "Voilà" }]\n',
    ".spwn/hooks/Session-Created .SH": 'if true; then\n  printf "$WORD à" > hooked\nfi\n',
    ".spwn/hooks/SESSION-READY.D/1 é.sh": "printf ' bientôt' >> hooked\n",
    ".spwn/workflows/lib/été.JSON": '{\n"prompt": "Écris"\n}\n',
    ".spwn/workflows/Tâche.TS": """import given from "./lib/été.JSON";
export default async function (spwn: any) {
  const session = await spwn.sessions.create();
  return [session.agent, (await session.prompt(given.prompt)).text, (await session.sh("cat hooked")).stdout];
}
""",
    "plan/prompt_runner_packet.md": "---\nprovider: Simulated\nrepos:\n  app: {path: ..}\n---\n",
    "plan/prompts/01_Été.PROMPT.MD": """---
verify:
  contains: {path: été.txt, text: né}
simulate:
  attempts:
    - writes: [{path: été.txt, text: né}]
---
# Écris l'été
""",
}


def save_all(spwn, save):
    del spwn.env["SPWN_AGENT"], spwn.env["SPWN_SIMULATED_SCRIPT"]
    return {path: spwn.write(path.format(home=spwn.home), save(text)) for path, text in FILES.items()}


@pytest.mark.parametrize("how", SAVES)
def test_every_kind_of_file_gives_the_clean_result(spwn, how):
    save_all(spwn, SAVES[how])
    assert spwn.json("run", "Tâche", "--allow")["result"] == ["café", "Voilà", "né à bientôt"]
    spwn("packet", "run", "plan")
    assert spwn.git("log", "-1", "--format=%s", "--name-only").split("\n\n") == ["feat: Écris l'été", "été.txt"]


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_a_file_in_another_encoding_is_named(spwn, encoding):
    saved = save_all(spwn, SAVES["clean"])
    spwn("allow")
    for path, file in saved.items():
        if "hooks" not in path and not (encoding == "cp1252" and FILES[path].isascii()):
            file.write_bytes(FILES[path].encode(encoding))
            said = spwn(*(("packet", "run", "plan") if path.startswith("plan") else ("run", "Tâche")), code=None).stderr
            assert file.name in said and "is not UTF-8 text; save it as UTF-8" in said, said
            file.write_text(FILES[path])


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("{home}/config.toml", "default_agent", "Default_Agent"),
        ("plan/prompt_runner_packet.md", "provider", "Provider"),
        ("plan/prompt_runner_packet.md", "repos", "Repos"),
        ("plan/prompts/01_Été.PROMPT.MD", "simulate", "SIMULATE"),
        ("plan/prompts/01_Été.PROMPT.MD", "verify", "Verify"),
    ],
)
def test_a_key_that_is_nearly_right_is_not_ignored(spwn, path, old, new):
    save_all(spwn, SAVES["clean"])[path].write_text(FILES[path].replace(old, new))
    assert f"unknown key '{new}': did you mean '{old}'?" in spwn("packet", "run", "plan", code=2).stderr


def test_a_contract_in_a_prompt_pasted_from_a_web_page_counts(spwn):
    pasted = "# The title\n\n## Validation Commands\n- `make test`\n".replace(" ", "\xa0")
    save_all(spwn, SAVES["clean"])["plan/prompts/01_Été.PROMPT.MD"].write_text(pasted)
    assert spwn.json("packet", "plan", "plan")["prompts"][0]["checks"] == ["commands make test"]
