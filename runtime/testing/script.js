// The replies that a test has scripted for agents and for HTTP requests. The other half is spwn/tester/fakes.py.
import { failure, handle, json } from "../bridge.js";

const REPLY_KEYS = ["when", "say", "json", "writes", "permission", "command", "calls", "question", "options", "takesMs", "tokens", "usd", "fail"];

/** `waitForChecks` can do without these, so a test need stub only the check runs, the status and the suites. */
const OPTIONAL_FOR_CHECKS = [
  /^GET \/repos\/.+\/commits\/[0-9a-f]{7,}\?per_page=1&page=1$/i,
  /^GET \/repos\/.+\/commits\/\w+\/pulls\?page=1&per_page=100$/,
  /^GET \/repos\/.+\/actions\/runs\?head_sha=\w+&exclude_pull_requests=true&per_page=100$/,
  /^GET \/repos\/.+\/actions\/jobs\/\d+\/logs$/,
];

const holds = (text, wanted) => (wanted instanceof RegExp ? text.search(wanted) >= 0 : text.includes(wanted ?? ""));
const brief = (text) => JSON.stringify(text.length > 300 ? `${text.slice(0, 300)}...` : text);

/** "GET /a?b=1" takes any request for /a that has b=1, whatever else is in its query. */
function matches(route, { method, url }) {
  if (route instanceof RegExp) return holds(`${method} ${url}`, route);
  const [, wantedMethod = "GET", path, query] = /^(?:([A-Za-z]+) +)?([^?]*)\??(.*)$/s.exec(route.trim());
  const [address, ...asked] = url.split("?");
  if (wantedMethod.toUpperCase() !== method || path !== address) return false;
  return !query || [...new URLSearchParams(query)].every(([name, value]) => new URLSearchParams(asked.join("?")).has(name, value));
}

export class Script {
  prompts = [];
  steers = [];
  toolCalls = [];
  requests = [];
  #replies = [];
  #routes = OPTIONAL_FOR_CHECKS.map((route) => ({ route, respond: () => ({ status: 404 }) }));
  #fault = Promise.withResolvers();

  constructor() {
    handle("turn", (prompt) => this.#guarded(() => this.#turn(prompt)));
    handle("steer", (steer) => void this.steers.push(steer));
    handle("toolCall", (call) => void this.toolCalls.push(call));
    handle("request", (request) => this.#guarded(() => this.#respond(request)));
  }

  /** Rejects as soon as the workflow does what the script has no reply for, even if the workflow would catch that. */
  get broken() {
    return this.#fault.promise;
  }

  addReply(given) {
    const reply = typeof given === "string" ? { say: given } : given;
    const stray = Object.keys(reply).find((key) => !REPLY_KEYS.includes(key));
    if (stray) throw failure("invalid", `t.agent: unknown key '${stray}': choose from ${REPLY_KEYS.join(", ")}`);
    this.#replies.push({ reply, place: new Error() });
  }

  addRoute(route, respond) {
    this.#routes.unshift({ route, respond });
  }

  requireUsedUp() {
    const [{ reply, place } = {}] = this.#replies;
    if (reply) throw Object.assign(place, { message: `no agent was asked for this scripted reply: ${brief(reply.say ?? json(reply))}` });
  }

  async #guarded(answer) {
    try {
      return await answer();
    } catch (error) {
      this.#fault.reject(error);
      return null;
    }
  }

  #turn(prompt) {
    this.prompts.push(prompt);
    const index = this.#replies.findIndex(({ reply }) => holds(prompt.text, reply.when));
    if (index < 0) {
      const others = this.#replies.length ? `; those that are left wait for ${this.#replies.map(({ reply }) => reply.when).join(", ")}` : "";
      throw new Error(`unscripted turn: t.agent has no reply for the prompt ${brief(prompt.text)}${others}`);
    }
    const { when, json: answer, fail, ...reply } = this.#replies.splice(index, 1)[0].reply;
    if (answer !== undefined) reply.say = `${reply.say ?? ""}\n\`\`\`json\n${json(answer)}\n\`\`\``.trim();
    return { ...reply, fail: typeof fail === "string" ? { code: fail } : fail };
  }

  async #respond(request) {
    try {
      request.json = JSON.parse(request.body);
    } catch {}
    this.requests.push(request);
    const stub = this.#routes.find(({ route }) => matches(route, request));
    const how = request.url.startsWith("/") ? "t.github" : "t.fetch";
    if (!stub) throw new Error(`unstubbed request: ${how} has no reply for ${request.method} ${request.url}`);
    const { json: value, ...response } = await stub.respond(request);
    return value === undefined ? response : { ...response, body: json(value), headers: { "content-type": "application/json", ...response.headers } };
  }
}
