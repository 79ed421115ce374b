// What spwn/engine/native.py calls. It takes these out of the global object before any other code runs.
import { receive } from "./bridge.js";
import { promiseMade } from "./context.js";
import "./iterators.js";
import { scriptRan } from "./lazy.js";
import "./region.js";

export function offerToHost({ rejected, crashed }) {
  Object.assign(globalThis, { __receive: receive, __rejected: rejected, __crashed: crashed, __promiseMade: promiseMade, __scriptRan: scriptRan });
}
