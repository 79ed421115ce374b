// `require` and `module`, for the CommonJS files of packages. The other half is spwn/engine/packages/commonjs.py.

import { compute, failure } from "./bridge.js";
import { runScript } from "./lazy.js";

const cache = Object.create(null);
const esModules = new Map();

/** Makes an ES module available to `require`. In an import cycle it has not run yet, so its exports are not read. */
export const provide = (name, namespace) => void esModules.set(name, namespace);

/** Gives what `require` gives for an ES module. As in Node, one with a default export is marked for transpiled code. */
function asRequired(namespace) {
  if ("module.exports" in namespace) return namespace["module.exports"];
  if (!("default" in namespace) || "__esModule" in namespace) return namespace;
  const marked = Object.create(null, { __esModule: { value: true, enumerable: true } });
  for (const key of Object.keys(namespace)) Object.defineProperty(marked, key, { get: () => namespace[key], enumerable: true });
  return marked;
}

function find(importer, specifier) {
  const { error, ...found } = compute("findRequired", importer, String(specifier));
  // Packages test for Node's error code to detect that an optional dependency is missing.
  if (error) throw Object.assign(new Error(), error, error.code === "not-found" && { code: "MODULE_NOT_FOUND" });
  return found;
}

function requireFrom(importer) {
  function require(specifier) {
    const { name, kind, json } = find(importer, specifier);
    if (kind === "commonjs") return run(name);
    if (kind === "module" && !esModules.has(name)) throw failure("invalid", `${importer} cannot require the ES module ${name}, which imports it in turn`);
    cache[name] ??= { id: name, exports: kind === "data" ? JSON.parse(json) : asRequired(esModules.get(name)), loaded: true };
    return cache[name].exports;
  }
  return Object.assign(require, { cache, resolve: (specifier) => find(importer, specifier).name });
}

/** Gives a file's `module.exports`. In a cycle, that is as much as the file has exported so far. */
function run(name) {
  if (name in cache) return cache[name].exports;
  const path = name.slice(0, name.lastIndexOf("/"));
  const module = (cache[name] = { id: name, filename: name, path, exports: {}, loaded: false, require: requireFrom(name) });
  try {
    runScript(name).call(module.exports, module.exports, module.require, module, name, path);
  } catch (thrown) {
    delete cache[name];
    throw thrown;
  }
  module.loaded = true;
  return module.exports;
}

export function importCommonJs(name) {
  const exports = run(name);
  function named(key) {
    try {
      return Object.hasOwn(exports, key) ? exports[key] : undefined;
    } catch {
      return undefined; // as in Node, a getter that throws does not fail the import
    }
  }
  return { exports, named };
}
