// JSON text to and from Python. The other half is spwn/engine/worker.py.

const { __send, __ask, __compute } = globalThis;
for (const name of ["__send", "__ask", "__compute"]) delete globalThis[name];

const MOST_REFUSALS = 1000;

const { parse, stringify } = JSON;
const handlers = new Map();
const pending = new Map();
let lastNumber = 0;
let refusing = false;
let refusals = 0;

// Half of a surrogate pair, as slice() can leave, cannot be written to a file, a command or the store.
const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
const encode = (message) => stringify(message, wellFormed);

/** Tells the host something that needs no answer. */
export const send = (...message) => void __send(encode(message));

/** Runs one of the host's functions on this thread: those in spwn/engine/web.py, and any that it lends. */
export const compute = (...message) => parse(__compute(encode(message)));

/** Says what to do with one kind of message from the host. */
export const handle = (kind, handler) => void handlers.set(kind, handler);

/** In an event workflow, the host allows calls with effects only while a step is open. */
export const steps = { open: 0 };

export const pendingCalls = () => pending.size;

export const failure = (code, message) => Object.assign(new Error(message), { code });

// JSON.stringify would turn each of these into {}, without a word.
function refuseOpaque(_, value) {
  if (value instanceof Promise) throw new TypeError("it holds a Promise; is an await missing?");
  if (value instanceof Set || value instanceof Map) throw new TypeError(`it holds a ${value.constructor.name}; spread it into an array`);
  return value;
}

/** JSON text, or undefined for undefined. Values cross the bridge as text, so that the host never alters them. */
export function json(value, what, replace = refuseOpaque) {
  try {
    const text = stringify(value, replace);
    if (text === undefined && value !== undefined) throw new TypeError(`it is a ${typeof value}`);
    if (text === "null" && typeof value === "number" && replace === refuseOpaque) throw new TypeError(`it is ${value}`);
    return text;
  } catch (thrown) {
    throw thrown instanceof TypeError ? failure("invalid", `${what} is not JSON: ${thrown.message}`) : thrown;
  }
}

const stopped = () => ({ code: "stopped", message: "the run has been stopped" });

/** Starts a host call. `settle` is given `{value}` or `{error}`. Returns a number for `cancel`. */
export function begin(name, args, settle) {
  const number = ++lastNumber;
  if (refusing) {
    // A loop that catches every rejection would spin on them for ever, so in the end its call is left unsettled.
    if (++refusals <= MOST_REFUSALS) settle({ error: stopped() });
  } else {
    send("call", number, name, args, steps.open > 0);
    pending.set(number, settle);
  }
  return number;
}

export function cancel(number) {
  if (pending.delete(number)) send("cancel", number);
}

export function call(name, args = {}) {
  const error = new Error(); // made now, while the stack still holds the caller's line
  return new Promise((resolve, reject) => {
    begin(name, args, (reply) => (reply.error ? reject(Object.assign(error, reply.error)) : resolve(reply.value)));
  });
}

/** A call that holds the thread until it is answered. It still works after Stop, so that progress can be saved. */
export function callSync(name, args = {}) {
  const reply = parse(__ask(encode(["ask", ++lastNumber, name, args, steps.open > 0]))) ?? { error: stopped() };
  if (reply.error) throw Object.assign(new Error(), reply.error);
  return reply.value;
}

/** Rejects every pending call and every later one. */
export function refuseCalls() {
  refusing = true;
  const settlers = [...pending.values()];
  for (const number of [...pending.keys()]) cancel(number);
  for (const settle of settlers) settle({ error: stopped() });
}

export const acceptCalls = () => void (refusing = false);

/** Resolves once every promise reaction that is ready has run, and whatever those made ready. */
export function idle() {
  return new Promise((resolve) => {
    pending.set(++lastNumber, resolve);
    send("ping", lastNumber);
  });
}

export function settle(number, reply) {
  const settler = pending.get(number);
  pending.delete(number);
  settler?.(reply);
}

handle("reply", settle);

handle("question", async (number, kind, ...args) => {
  let answer = null;
  try {
    answer = await handlers.get(kind)(...args);
  } finally {
    send("answer", number, answer);
  }
});

export function receive(text) {
  const [kind, ...args] = parse(text);
  handlers.get(kind)?.(...args);
}
