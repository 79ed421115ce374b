// Schemas as a workflow may give them: a JSON Schema, or a Standard Schema (https://standardschema.dev) such as zod's.

import { failure } from "./bridge.js";

export const isStandardSchema = (schema) => typeof schema?.["~standard"]?.validate === "function";

/** Gives the JSON Schema of what `schema` accepts, which is what the host checks. Errors call the schema `what`. */
export function asJsonSchema(schema, what) {
  if (!isStandardSchema(schema)) return schema;
  const { vendor, jsonSchema } = schema["~standard"];
  if (typeof jsonSchema?.input !== "function") {
    throw failure("invalid", `${what}: this ${vendor} schema cannot give its JSON Schema. Pass a JSON Schema, or a schema that can, as those of zod 4.2 and later do`);
  }
  try {
    return jsonSchema.input({ target: "draft-2020-12" });
  } catch (thrown) {
    throw failure("invalid", `${what} cannot be written as a JSON Schema: ${thrown?.message ?? thrown}`);
  }
}

function describe({ path = [], message }) {
  const place = path.map((step) => String(step?.key ?? step)).join(".");
  return place ? `${place}: ${message}` : message;
}

/** Gives a Standard Schema's output for `value`, with its defaults and transforms. Any other schema leaves it as it is. */
export async function parsed(schema, value) {
  if (!isStandardSchema(schema)) return value;
  const result = await schema["~standard"].validate(value);
  if (result.issues) throw failure("schema", `the value does not fit the schema: ${result.issues.map(describe).join("; ")}`);
  return result.value;
}
