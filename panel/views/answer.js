// Answering a question in place: with a button, with text, or with a form made from its schema.
import { fill, h } from "../dom.js";
import { busyWith, check, field, growingBox } from "../widgets.js";

/** `options` are `{label, value, kind, description}`. */
export function answerForm({ options = [], takesText = false, schema }, send) {
  const problem = h("p.problem", { role: "alert" });
  const submit = (value) => busyWith(form, () => send(value)).catch((error) => fill(problem, error.message));
  const listed = schema?.enum ?? (schema?.type === "boolean" ? [true, false] : []);
  const offered = options.length ? options : listed.map((value) => ({ label: typeof value === "boolean" ? (value ? "Yes" : "No") : String(value), value }));
  const typed = (takesText || !offered.length) && (schema?.properties ? fieldsOf(schema) : textOf(schema));
  const form = h("form.answer", { onsubmit: (event) => (event.preventDefault(), submit(typed.read())) },
    offered.length > 0 && h(".actions", offered.map(({ label, value, kind = "", description }) =>
      h(`button.${kind}`, { type: "button", onclick: (event) => event.detail < 2 && submit(value) }, label, description && h("small", description)))),
    typed && h(schema?.properties ? ".fields" : ".composer", typed.elements, h("button.primary", "Answer")),
    problem);
  return form;
}

/** The server reads text as JSON if that is what fits the schema. */
function textOf(schema) {
  const input = growingBox((event) => event.target.form.requestSubmit(), { required: true, "aria-label": "Your answer", placeholder: schema ? `JSON that fits ${JSON.stringify(schema)}` : "Your answer" });
  return { elements: input, read: () => input.value };
}

function fieldsOf({ properties, required = [] }) {
  const fields = Object.entries(properties).map(([name, { type, enum: listed, description, default: fallback }]) => {
    if (type === "boolean") {
      const element = check(name, { checked: fallback === true }, description);
      return { name, element, read: () => element.firstChild.checked };
    }
    const isRequired = required.includes(name);
    const control = listed
      ? h("select", { required: isRequired }, h("option"), listed.map((value) => h("option", { value: JSON.stringify(value) }, String(value))))
      : h("input", { required: isRequired, type: ["number", "integer"].includes(type) ? "number" : "text", step: "any" });
    if (fallback !== undefined) control.value = type === "string" && !listed ? fallback : JSON.stringify(fallback);
    control.placeholder = { array: 'JSON, as in ["a", "b"]', object: 'JSON, as in {"a": 1}' }[type] ?? "";
    return { name, element: field(name, control, description), read: () => (control.value === "" ? undefined : type === "string" && !listed ? control.value : parsed(control.value)) };
  });
  return { elements: fields.map(({ element }) => element), read: () => Object.fromEntries(fields.map(({ name, read }) => [name, read()])) };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
