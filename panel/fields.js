// Form fields made from a JSON Schema, for a question's answer, a run's inputs and an event's data.
import { fill, h } from "./dom.js";
import { check, field, growingBox } from "./widgets.js";

const DEEPEST = 6; // a schema may refer to itself
const LEFT_OUT = "Not given";
const ANNOTATIONS = ["$schema", "title", "description", "default"];
const TYPE_NAMES = { string: "Text", number: "A number", integer: "A whole number", boolean: "Yes or no", array: "A list", object: "Fields", null: "None" };

/** Gives the field's `element`, and `read`, which gives its value or, if it has been left out, undefined. */
export function fieldFor(name, given, { isRequired = true, root = given, depth = 0 } = {}) {
  const schema = resolved(given, root), label = [name, isRequired && depth > 0 && !takesEmptyText(schema) && h("span.required", { "aria-hidden": "true" }, " *")];
  const about = { name, label, schema, isRequired, root, depth }, listed = listedIn(schema, root), variants = variantsOf(schema, root);
  if (depth > DEEPEST) return jsonField(about);
  if (schema.type === "boolean" && (isRequired || "default" in schema)) return checkField(about);
  if (listed) return selectField(about, listed);
  if (variants) return variantField(about, variants);
  if (schema.properties) return isRequired ? objectField(about) : variantField(about, [schema]);
  if (schema.type === "array" && listedIn(schema.items, root)) return checksField(about);
  if (schema.type === "array" && schema.items?.type === "string") return linesField(about);
  if (schema.type === "number" || schema.type === "integer") return typedField(about, h("input", { type: "number", step: "any" }), String, Number);
  return schema.type === "string" ? textField(about) : jsonField(about);
}

const shapeOf = (schema) => Object.fromEntries(Object.entries(schema).filter(([key]) => !ANNOTATIONS.includes(key)));
export const takesAnything = (schema) => !Object.keys(shapeOf(schema)).length;
const takesEmptyText = (schema) => schema.type === "string" && !(schema.minLength || schema.pattern || schema.format || listedIn(schema));

/** Gives the `value` and `label` of each value that a schema allows, or null if they cannot be listed. */
export function listedIn(given, root = given) {
  const schema = resolved(given, root), variants = variantsOf(schema, root)?.map((each) => listedIn(each, root));
  const labelOf = (value) => (typeof value === "string" ? value : ({ true: "Yes", false: "No", null: "None" }[value] ?? JSON.stringify(value)));
  if ("const" in schema) return [{ value: schema.const, label: schema.title ?? labelOf(schema.const) }];
  const values = schema.enum ?? (variants ? null : { boolean: [true, false], null: [null] }[schema.type]);
  if (values) return values.map((value) => ({ value, label: labelOf(value) }));
  return variants?.every(Boolean) ? variants.flat() : null;
}

function resolved(schema, root) {
  const { $ref, ...own } = typeof schema === "object" && schema ? schema : {};
  const keys = $ref?.startsWith("#") ? decodeURIComponent($ref).split("/").slice(1).map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~")) : null;
  return { ...keys?.reduce((found, key) => found?.[key], root), ...own };
}

/** Only where each alternative says in full what its value is. One that leads to further alternatives is typed as JSON. */
function variantsOf(schema, root) {
  if (Array.isArray(schema.type)) return schema.type.map((type) => ({ ...schema, type, title: undefined, description: undefined, ...(type === "null" && { properties: undefined }) }));
  const variants = !schema.properties && (schema.oneOf ?? schema.anyOf);
  return variants ? variants.map((each) => ({ ...resolved(each, root), ...(each?.$ref && { oneOf: undefined, anyOf: undefined }) })) : null;
}

const textBox = (placeholder) => growingBox((event) => event.target.form.requestSubmit(), { placeholder });
const group = ({ name, label, schema }, ...fields) => h(".field", { role: "group", "aria-label": name }, h("span", label), fields, schema.description && h("small", schema.description));

function checkField({ name, schema }) {
  const element = check(name, { checked: schema.default === true }, schema.description);
  return { element, read: () => element.firstChild.checked };
}

function selectField({ label, schema, isRequired }, listed) {
  const first = listed.length === 1 && isRequired ? 0 : listed.findIndex(({ value }) => JSON.stringify(value) === JSON.stringify(schema.default));
  const select = h("select", { required: isRequired }, first < 0 && h("option", { value: "" }, !isRequired && LEFT_OUT), listed.map((each, place) => h("option", { value: place, selected: place === first }, each.label)));
  const element = field(label, select, schema.description);
  element.hidden = "const" in schema && isRequired; // as a variant's tag, which leaves nothing to choose
  return { element, read: () => listed[select.value]?.value };
}

/** An optional object is a variant too, so that its own required fields are asked for only once it is chosen. */
function variantField(about, variants) {
  const { name, schema, isRequired, root, depth } = about, holder = h(".nested.variant");
  const leftOut = "default" in schema ? `${LEFT_OUT} (default: ${JSON.stringify(schema.default)})` : LEFT_OUT;
  const tagOf = ({ properties = {} }) => Object.values(properties).find((each) => typeof each?.const === "string")?.const;
  const fieldsOf = ({ properties }) => properties && `Fields: ${Object.keys(properties).join(", ") || "none"}`;
  const nameOf = (variant) => variant.title ?? listedIn(variant, root)?.map(({ label }) => label).join(" or ") ?? tagOf(variant) ?? fieldsOf(variant) ?? TYPE_NAMES[variant.type] ?? "JSON";
  const select = h("select", { "aria-label": `Kind of ${name}`, onchange: () => choose() }, !isRequired && h("option", { value: "" }, leftOut), variants.map((each, place) => h("option", { value: place }, nameOf(each))));
  let chosen;
  function choose() {
    const variant = variants[select.value], listed = variant && listedIn(variant, root);
    chosen = !variant || listed?.length === 1 ? { read: () => listed?.[0].value } : fieldFor(name, variant, { root, depth: depth + 1 });
    fill(holder, chosen.element);
  }
  choose();
  return { element: group(about, select, holder), read: () => chosen.read() };
}

function objectField(about) {
  const { schema: { properties, required }, root, depth } = about;
  const fields = Object.entries(properties).map(([name, each]) => [name, fieldFor(name, each, { isRequired: !!required?.includes(name), root, depth: depth + 1 })]);
  const elements = fields.map(([, { element }]) => element);
  const read = () => Object.fromEntries(fields.map(([name, each]) => [name, each.read()]).filter(([, value]) => value !== undefined));
  return { element: depth ? group(about, h(".nested", elements)) : h(".fields", elements), read };
}

function checksField(about) {
  const { schema, isRequired, root } = about, listed = listedIn(schema.items, root);
  const boxes = listed.map(({ value, label }) => check(label, { checked: !!schema.default?.includes?.(value) }));
  function read() {
    const values = listed.filter((_, place) => boxes[place].firstChild.checked).map(({ value }) => value);
    return values.length || isRequired || "default" in schema ? values : undefined;
  }
  return { element: group(about, boxes), read };
}

/** An empty box is the empty text wherever leaving the field out would not give that. A lone box must be filled in. */
function textField(about) {
  const { schema, isRequired, depth } = about, givesEmptyText = depth > 0 && takesEmptyText(schema) && (isRequired || !!schema.default);
  const { element, read } = typedField({ ...about, isRequired: isRequired && !givesEmptyText }, textBox(schema.format), String, String);
  return { element, read: () => read() ?? (givesEmptyText ? "" : undefined) };
}

function linesField(about) {
  const control = h("textarea", { rows: 3, placeholder: "One on each line" });
  const { element, read } = typedField({ ...about, isRequired: false }, control, (items) => [items].flat().join("\n"), (text) => text.split("\n").filter((line) => line.trim()));
  return { element, read: () => read() ?? (about.isRequired || "default" in about.schema ? [] : undefined) };
}

/** Text that is not JSON is sent as text, and the server says so if that does not fit. */
function jsonField(about) {
  function parse(text) {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  }
  return typedField(about, textBox(takesAnything(about.schema) ? "Text or JSON" : `JSON that fits ${JSON.stringify(shapeOf(about.schema))}`), JSON.stringify, parse);
}

/** A default that is left as it is stands for itself, whatever its type and its line ends. */
function typedField({ label, schema, isRequired }, control, format, parse) {
  Object.assign(control, { required: isRequired, value: schema.default == null ? "" : format(schema.default) });
  const shown = control.value;
  return { element: field(label, control, schema.description), read: () => (control.value === "" ? undefined : control.value === shown ? schema.default : parse(control.value)) };
}
