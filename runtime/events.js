// `spwn.on` and `spwn.off`, with which a workflow listens for what happens to sessions and in the inbox.

import { callSync, failure, handle, send } from "./bridge.js";
import { guarded } from "./console.js";
import { stopping } from "./stop.js";

const handlers = new Map();
let inboxHandlersAtWork = 0;

/** Items that are posted while an inbox handler runs go to no handler, so one that posts cannot trigger itself. */
export const isHandlingInbox = () => inboxHandlersAtWork > 0;

async function handleInboxItem(handler, item) {
  inboxHandlersAtWork++;
  try {
    const result = guarded("an inbox handler", handler, item);
    if (result instanceof Promise) await result;
  } finally {
    inboxHandlersAtWork--;
  }
}

export function on(event, handler) {
  if (typeof handler !== "function") throw failure("invalid", "spwn.on needs a function to call");
  if (!handlers.has(event)) {
    callSync("events.listen", { event }); // synchronous, so that nothing after this line is missed
    handlers.set(event, new Set());
  }
  handlers.get(event).add(handler);
  return () => off(event, handler);
}

export function off(event, handler) {
  if (handlers.get(event)?.delete(handler) && !listensForEvents()) send("mayBeStalled");
}

export const listensForEvents = () => [...handlers.values()].some((each) => each.size);

handle("event", (event, payload) => {
  for (const handler of stopping ? [] : [...(handlers.get(event) ?? [])]) {
    if (event === "inbox") handleInboxItem(handler, payload);
    else guarded(`a ${event} handler`, handler, payload);
  }
});
