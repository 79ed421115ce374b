// Answering a question in place: with a button, with text, or with a form made from its schema.
import { fill, h } from "../dom.js";
import { fieldFor, listedIn } from "../fields.js";
import { busyWith, check, growingBox, toast } from "../widgets.js";

/** `options` are `{label, value, kind, description}`. With `takesSeveral`, the answer is a JSON list of their values. */
export function answerForm({ options = [], takesText = false, takesSeveral = false, schema }, send) {
  const problem = h("p.problem", { role: "alert" });
  // A question that was answered elsewhere is about to leave the page, and would take the refusal with it.
  const refused = (error) => (error.code === "conflict" || !form.isConnected ? toast(`Your answer was not taken: ${error.message}`, "bad") : fill(problem, error.message));
  const submit = (value) => busyWith(form, () => send(value)).catch(refused);
  const offered = options.length ? options : (schema && listedIn(schema)) || [];
  const typed = takesSeveral ? several(offered) : schema && !offered.length ? fieldFor("Your answer", schema) : (takesText || !offered.length) && text(true);
  const form = h("form.answer", { onsubmit: (event) => (event.preventDefault(), submit(typed.read())) },
    offered.length > 0 && !takesSeveral && h(".actions", offered.map(({ label, value, kind = "", description }) =>
      h(`button.${kind}`, { type: "button", onclick: () => submit(value) }, label, description && h("small", description)))),
    typed && h(schema || takesSeveral ? ".fields" : ".composer", typed.element, h("button.primary", "Answer")),
    problem);
  return form;
}

function text(required, placeholder = "Your answer") {
  const element = growingBox((event) => event.target.form.requestSubmit(), { required, "aria-label": placeholder, placeholder });
  return { element, read: () => element.value };
}

function several(options) {
  const other = text(true, "Or, in your own words"), chosen = () => options.filter((_, place) => boxes[place].firstChild.checked);
  const boxes = options.map(({ label, description }) => check(label, { onchange: () => (other.element.disabled = chosen().length > 0) }, description));
  return { element: [boxes, other.element], read: () => (chosen().length ? JSON.stringify(chosen().map(({ value }) => value)) : other.read()) };
}
