"""Has a scratch project confine its simulated agent."""

import json
import shutil


def confine_the_simulated_agent(spwn):
    """Gives the file of the definition that does it."""
    spwn.add_to_path(shutil.which("bwrap"))
    script = json.dumps(spwn.env["SPWN_SIMULATED_SCRIPT"])
    return spwn.write(
        spwn.home / "agents/simulated.toml",
        f"""
        command = ["{{python}}", "-P", "-m", "spwn.agents.simulated"]
        attach = ["sh", "attached.sh"]
        env.SPWN_SIMULATED_SCRIPT = {script}
        confine.read = [{script}]
        """,
    )
