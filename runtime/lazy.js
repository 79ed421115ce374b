// Modules of the runtime that are loaded when they are first used, so that a run pays only for what it uses.

const { __importNow, __runScript } = globalThis;
delete globalThis.__importNow;
delete globalThis.__runScript;

const modules = new Map();

/** The host calls this with each module that `load` asks it for. */
export const noteLoaded = (path, module) => void modules.set(path, module);

/** Imports a module at once, with no promise. `path` is within runtime/. */
export function load(path) {
  if (!modules.has(path)) __importNow(path);
  if (!modules.has(path)) throw new RangeError(`there is too little stack or memory left to load ${path}`);
  return modules.get(path);
}

let scriptResult;

/** The host calls this with the function that a script has made, or with what the script threw. */
export const scriptRan = (result) => void (scriptResult = result);

/** Gives the code of a package's CommonJS file, as a function. */
export function runScript(name) {
  scriptResult = undefined;
  __runScript(name);
  if (typeof scriptResult === "function") return scriptResult;
  throw scriptResult ?? new RangeError(`there is too little stack or memory left to load ${name}`);
}

const asBuiltIn = (value) => ({ value, writable: true, configurable: true });

/** Defines methods that forward to those of the same names in the export `group` of a module. */
export function defineMethods(target, path, group, names) {
  for (const name of names.split(" ")) {
    let loaded;
    const forward = function (...args) {
      return (loaded ??= load(path)[group][name]).apply(this, args);
    };
    Object.defineProperty(target, name, asBuiltIn(forward));
  }
}

/** Defines properties that are a module's exports of the same names. */
export function defineExports(target, path, names, enumerable = true) {
  for (const name of names) {
    const set = (value) => Object.defineProperty(target, name, asBuiltIn(value))[name];
    Object.defineProperty(target, name, { get: () => set(load(path)[name]), set, configurable: true, enumerable });
  }
  return target;
}

export const defineGlobals = (path, ...names) => defineExports(globalThis, path, names, false);
