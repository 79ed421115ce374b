// Allowing a project, turning it off, and writing, starting and stopping a workflow.
import { pathOf } from "../api.js";
import { dialog } from "../dialog.js";
import { h } from "../dom.js";
import { fieldFor } from "../fields.js";
import { check, facts, field, toast } from "../widgets.js";
import { defaultsOf } from "./defaults.js";

export const permissionsOf = ({ permissions }) => (permissions ? permissions.join(" · ") || "no permissions" : "unrestricted");

export function allowDialog(page, workflows) {
  dialog({
    title: `Allow workflows in ${page.project.name}?`,
    body: [
      h("p", "Its workflows, hooks and agent definitions will run with your permissions. They can:"),
      h("ul", ["run any command, and read and change your files", "start coding agents, which spend your money", "use your GitHub token, and reach the network"].map((text) => h("li", text))),
      workflows.length > 0 && h(".declared", { tabindex: 0 }, facts(workflows.map((each) => [each.name, each.error ? "does not load" : permissionsOf(each)]))),
      workflows.some((each) => each.permissions) && h("p", "A workflow is held to what it declares. A program that it starts is not, nor is an agent that cannot be confined."),
      h("p", "Allowing covers later edits, and whatever a ", h("code", "git pull"), " brings in. Read ", h("code", ".spwn/"), " first."),
    ],
    action: "Allow",
    submit: () => page.api.put("/allowed", { on: true }),
  });
}

export function turnOffDialog(page) {
  dialog({
    title: `Turn off workflows in ${page.project.name}?`,
    body: h("p", "Every run is stopped, and none can start until you allow them again. Sessions and their work stay."),
    action: "Turn off",
    kind: "danger",
    submit: () => page.api.put("/allowed", { on: false }),
  });
}

export async function newDialog(page) {
  const examples = await page.api.get("/examples");
  const name = h("input", { required: true, autocomplete: "off", placeholder: "nightly-review" });
  const about = h("span", "Asks an agent about this repository"), language = check("TypeScript", { checked: true });
  const typed = language.firstChild;
  const template = h("select", { onchange() {
    about.textContent = examples.find((each) => each.name === template.value)?.description ?? "Asks an agent about this repository";
    typed.checked ||= !!template.value; // as the examples are
    typed.disabled = !!template.value;
  } }, h("option", { value: "" }, "The starter"), h("optgroup", { label: "Examples" }, examples.map((each) => h("option", each.name))));
  dialog({
    title: "New workflow",
    body: [field("Name", name), field("Start from", template, about), language],
    action: "Create",
    async submit() {
      const { files } = await page.api.post("/workflows", { workflow: name.value.trim(), js: !typed.checked, example: template.value || null });
      toast(`Wrote ${files[0]}. Open it in your editor.`, "good");
    },
  });
}

/** The run may well outlast the tab, so the inbox is to be told if it fails. */
export async function runDialog(page, { name, meta }) {
  const inputs = inputsOf(meta);
  dialog({
    title: `Run ${meta.name ?? name}`,
    body: [meta.description && h("p.muted", meta.description), inputs.element, await defaultsOf(page)],
    action: "Run",
    async submit() {
      location.hash = page.link("runs", (await page.api.post("/runs", { workflow: name, inputs: inputs.read() })).ref);
    },
  });
}

export async function autostartDialog(page, { name, meta, liveRuns }) {
  const inputs = inputsOf(meta), startsNow = !meta.schedule && !liveRuns;
  const effect = meta.schedule ? ["It will run at each time of its schedule, ", h("code", meta.schedule.cron), ", and not now."]
    : startsNow ? "It starts now, and again whenever spwn starts." : "It is running already, and will start again whenever spwn starts.";
  dialog({
    title: `Start ${meta.name ?? name} with spwn?`,
    body: [h("p", effect), inputs.element, await defaultsOf(page)],
    action: startsNow ? "Start now" : "Turn on",
    submit: () => page.api.put("/autostart", { workflow: name, on: true, inputs: inputs.read() }),
  });
}

export function stopAllDialog(page, { name, meta, liveRuns }) {
  dialog({
    title: `Stop all ${liveRuns} runs of ${meta?.name ?? name}?`,
    body: h("p", "Their sessions and their work stay, and each run can be resumed."),
    action: "Stop all",
    kind: "danger",
    submit: () => page.api.post(`/runs/${pathOf(name)}/stop`, { all: true }),
  });
}

/** An input that is left at its default is left out, so that an autostart follows a later change to that. */
function inputsOf(meta) {
  const declared = Object.entries(meta.inputs ?? {});
  const required = declared.filter(([, input]) => input.required && input.default == null).map(([name]) => name);
  const { element, read } = fieldFor("Inputs", { properties: Object.fromEntries(declared.map(([name, input]) => [name, schemaOf(input)])), required });
  const isChanged = ([name, value]) => JSON.stringify(value) !== JSON.stringify(meta.inputs[name].default);
  return { element: declared.length > 0 && element, read: () => Object.fromEntries(Object.entries(read()).filter(isChanged)) };
}

/** An empty input counts as one that is missing, which `minLength` tells the form. */
function schemaOf({ type, default: fallback, choices, description }) {
  const kind = type ?? (choices && Array.isArray(fallback) ? "list" : typeof (fallback ?? ""));
  const about = { description, ...(fallback != null && { default: fallback }) }, listed = choices && { enum: choices };
  return kind === "list" ? { ...about, type: "array", items: { type: "string", ...listed } } : { ...about, ...(kind !== "object" && { type: kind }), ...(kind === "string" && { minLength: 1 }), ...listed };
}
