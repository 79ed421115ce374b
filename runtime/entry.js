// Exposes the functions that spwn/engine/native.py calls. It removes them from the global object before any user's code
// runs.
import { receive } from "./bridge.js";
import { promiseMade } from "./context.js";
import "./iterators.js";
import { scriptRan } from "./lazy.js";
import "./region.js";

export function exposeToHost({ rejected, crashed }) {
  Object.assign(globalThis, { __receive: receive, __rejected: rejected, __crashed: crashed, __promiseMade: promiseMade, __scriptRan: scriptRan });
}
