// The agent and the variables that work will get, so that a person sees them before it starts.
import { h } from "../dom.js";
import { facts } from "../widgets.js";

export async function defaultsOf(page) {
  const { agent, agentProblem, hasCallersVariables } = await page.api.get("/project/defaults");
  const variables = hasCallersVariables ? ["those of ", h("code", "spwn serve")]
    : ["only your basic ones, ", h("code", "[env]"), " and this project's secrets: those of ", h("code", "spwn serve"), " are another project's"];
  return h(".declared.defaults", facts([["Default agent", agent ? h("strong", agent) : h("span.problem", agentProblem)], ["Variables", variables]]));
}
