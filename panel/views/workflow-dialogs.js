// Allowing a project, turning it off, writing a workflow and starting one.
import { h } from "../dom.js";
import { check, dialog, facts, field, toast } from "../widgets.js";

export const permissionsOf = ({ permissions }) => (permissions ? permissions.join(" · ") || "no permissions" : "unrestricted");

export function allowDialog(page, workflows) {
  dialog({
    title: `Allow workflows in ${page.project.name}?`,
    body: [
      h("p", "Its workflows, hooks and agent definitions will run with your permissions. They can:"),
      h("ul", ["run any command, and read and change your files", "start coding agents, which spend your money", "use your GitHub token, and reach the network"].map((text) => h("li", text))),
      workflows.length > 0 && h(".declared", { tabindex: 0 }, facts(workflows.map((each) => [each.name, each.error ? "does not load" : permissionsOf(each)]))),
      workflows.some((each) => each.permissions) && h("p", "A workflow is held to what it declares. A program or an agent that it starts is not confined."),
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

/** With no inputs there is nothing to ask, so it starts at once. */
export async function runDialog(page, { name, meta }) {
  const inputs = Object.entries(meta.inputs ?? {}).map(([key, declared]) => inputFor(key, declared));
  async function submit() {
    const run = await page.api.post("/runs", { workflow: name, inputs: Object.fromEntries(inputs.map(({ key, read }) => [key, read()])) });
    location.hash = page.link("runs", run.ref);
  }
  if (!inputs.length) return submit();
  dialog({ title: `Run ${meta.name ?? name}`, body: [meta.description && h("p.muted", meta.description), inputs.map(({ element }) => element)], action: "Run", submit });
}

function inputFor(key, { type, default: fallback, choices, description, required }) {
  const kind = type ?? (choices && Array.isArray(fallback) ? "list" : typeof (fallback ?? ""));
  const isNeeded = !!required && fallback == null;
  const label = [key, isNeeded && h("span.required", { "aria-hidden": "true" }, " *")];
  if (kind === "list" && choices) {
    const boxes = choices.map((each) => check(each, { name: key, checked: !!fallback?.includes(each) }));
    const element = h(".field", { role: "group", "aria-label": key }, h("span", label), boxes, description && h("small", description));
    return { key, element, read: () => choices.filter((_, place) => boxes[place].firstChild.checked) };
  }
  if (kind === "list") {
    const control = h("textarea", { name: key, required: isNeeded, rows: 3, placeholder: "One on each line" });
    control.value = (fallback ?? []).join("\n");
    return { key, element: field(label, control, description), read: () => control.value.split("\n").filter((line) => line.trim()) };
  }
  if (choices) {
    const options = (fallback == null ? ["", ...choices] : choices).map((each) => h("option", { value: String(each) }, String(each)));
    const control = h("select", { name: key, required: isNeeded }, options);
    control.value = fallback ?? "";
    return { key, element: field(label, control, description), read: () => control.value };
  }
  if (kind === "boolean") {
    const element = check(key, { name: key, checked: fallback === true }, description);
    return { key, element, read: () => element.firstChild.checked };
  }
  const attributes = { name: key, required: isNeeded, autocomplete: "off" };
  const isLong = kind === "string" && /\n|.{70}/.test(fallback ?? "");
  const control = isLong ? h("textarea", { ...attributes, rows: 4 }) : h("input", { ...attributes, type: kind === "number" ? "number" : "text", step: kind === "number" && "any" });
  control.value = typeof (fallback ?? "") === "object" ? JSON.stringify(fallback) : (fallback ?? "");
  const shown = control.value; // left as it is, it stands for the default, of whatever type
  return { key, element: field(label, control, description), read: () => (control.value === shown ? "" : control.value) };
}
