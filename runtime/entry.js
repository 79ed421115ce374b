// What spwn/engine/native.py calls. It takes these out of the global object before any other code runs.
import { receive } from "./bridge.js";

export const offerToHost = ({ rejected, crashed }) => void Object.assign(globalThis, { __receive: receive, __rejected: rejected, __crashed: crashed });
