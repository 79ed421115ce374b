// The server pushes the names of what has changed, and each view reads its own data again.
//
// A browser opens only six connections to a server, so one tab holds the stream and passes it on to the others.

const RECONNECT_MS = 1000;
const tabs = new BroadcastChannel("changes");
const watchers = new Set();

export const connection = new EventTarget();

function hear({ changed, state }) {
  if (state) connection.dispatchEvent(new CustomEvent("state", { detail: state }));
  for (const watcher of changed ? watchers : []) {
    if (changed.some((topic) => topic === "*" || watcher.topics.includes(topic))) watcher.refresh();
  }
}

function tell(news) {
  hear(news);
  tabs.postMessage(news);
}

async function holdStream() {
  for (;;) {
    try {
      const response = await fetch("/api/changes");
      tell({ state: response.ok ? "live" : "signed-out" });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let rest = "", read; !(read = await reader.read()).done; ) {
        const lines = (rest + read.value).split("\n");
        rest = lines.pop();
        lines.forEach((line) => tell(JSON.parse(line)));
      }
      if (response.ok) tell({ state: "lost" });
    } catch {
      tell({ state: "lost" });
    }
    await pause(RECONNECT_MS);
  }
}

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

tabs.onmessage = ({ data }) => hear(data);
navigator.locks.request("changes", holdStream);

/**
 * Calls `load` now and after each change to one of `topics`, until `signal`. It is never called twice at once, and
 * rests for as long as it took, so that a flood of changes leaves the page and the server time for other things.
 */
export function watch(topics, load, { signal, onError, restMs = 10 } = {}) {
  let isLoading = false, isStale = false;
  async function refresh() {
    isStale = true;
    if (isLoading) return;
    isLoading = true;
    while (isStale && !signal?.aborted) {
      isStale = false;
      const started = performance.now();
      await load().catch((error) => signal?.aborted || onError?.(error));
      await pause(Math.max(restMs, 2 * (performance.now() - started)));
    }
    isLoading = false;
  }
  const watcher = { topics, refresh };
  watchers.add(watcher);
  signal?.addEventListener("abort", () => watchers.delete(watcher));
  refresh();
  return refresh;
}
