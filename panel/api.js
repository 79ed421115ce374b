// The HTTP API of docs/http.md.

/** Gives the JSON, or for a reply in lines its last. Throws the server's own message. */
export async function request(method, path, { query, body, signal } = {}) {
  const search = new URLSearchParams(Object.entries(query ?? {}).filter(([, value]) => value != null && value !== ""));
  const sent = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`/api${path}?${search}`, { method, signal, ...sent }).catch((error) => {
    throw signal?.aborted ? error : new Error("spwn cannot be reached. Is `spwn serve` still running?");
  });
  const answer = JSON.parse((await response.text()).trimEnd().split("\n").at(-1));
  const isLines = response.headers.get("content-type") === "application/x-ndjson";
  if (!response.ok || (isLines && answer.error?.code)) throw Object.assign(new Error(), answer.error);
  return answer;
}

/** `signal` ends the reads, when their view is left. A write goes on, unless it is given a signal of its own. */
export function apiOf(project, signal) {
  const write = (method) => (path, body, cancelled) => request(method, path, { query: { project }, body, signal: cancelled });
  return {
    get: (path, query) => request("GET", path, { query: { ...query, project }, signal }),
    post: write("POST"),
    put: write("PUT"),
    delete: write("DELETE"),
  };
}

/** A run's reference is its workflow and its id, with a slash between. */
export const pathOf = (ref) => ref.split("/").map(encodeURIComponent).join("/");
