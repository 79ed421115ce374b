// The end of an attempt, whether by Stop or because main has settled.

import { handle, idle, refuseCalls, send } from "./bridge.js";

const { promise, resolve } = Promise.withResolvers();

export let stopping = false;
export const untilStopped = () => promise;

handle("stop", async () => {
  stopping = true;
  refuseCalls();
  resolve();
  await idle();
  send("quiet");
});
