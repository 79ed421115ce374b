// The API that spwn hands to a workflow. `spwn new` writes this file; AGENTS.md beside it is the guide.

/** A workflow's default export. What it returns, as JSON, is the run's result. */
export type WorkflowMain<Inputs = Record<string, any>, Events = Record<string, any>> = (spwn: Spwn<Events>, inputs: Inputs) => unknown;

/**
 * The inputs that a `meta` declares: `main(spwn: Spwn, inputs: InputsOf<typeof meta>)`. Write the meta as
 * `{ ... } as const satisfies WorkflowMeta`, so that its `choices` are known.
 */
export type InputsOf<Meta extends WorkflowMeta> = Meta extends { inputs: infer Declared }
  ? { -readonly [K in keyof Declared as Declared[K] extends AlwaysGiven ? K : never]: InputValue<Declared[K]> }
    & { -readonly [K in keyof Declared as Declared[K] extends AlwaysGiven ? never : K]?: InputValue<Declared[K]> }
  : Record<string, never>;

type AlwaysGiven = { required: true } | { default: {} };

type InputValue<Input> = Input extends { choices: readonly (infer Choice)[] }
  ? (Input extends { type: "list" } | { default: readonly unknown[] } ? Choice[] : Choice)
  : Input extends { type: infer Type extends keyof InputTypes } ? InputTypes[Type]
  : Input extends { default: infer Default extends {} } ? Widened<Default>
  : string;

type InputTypes = { string: string; number: number; boolean: boolean; list: string[] };

/** Any value of the same kind. */
type Widened<T> = T extends string ? string : T extends number ? number : T extends boolean ? boolean
  : T extends readonly (infer Item)[] ? ([Item] extends [never] ? any[] : Widened<Item>[])
  : T extends object ? { -readonly [K in keyof T]: Widened<T[K]> } : any;

/** What every failed call throws. */
export interface SpwnError extends Error {
  code: ErrorCode;
  /** A word that tells apart the causes of some codes, such as "diverged". */
  reason?: string;
  /** With `http`: the response's status, or null if there was no response. */
  status?: number | null;
  /** With `http` from GitHub: the parsed response. */
  body?: any;
  /** With `usage-limit`: when it ends, in milliseconds since 1970, if the agent said. */
  resetsAt?: number | null;
  /** With `conflict` and `base-busy`: the files in question, if it is about files. */
  files?: string[];
  /** From `verifyMerge` and `merge`: the id of the session that is at fault, if one is. */
  session?: string;
  /** With a command's `timeout`: the end of what it had written. */
  stdout?: string;
  stderr?: string;
  /** From `spwn.call`: the child that failed, as WORKFLOW/ID. */
  run?: string;
  /** From a checked turn: its last report and reply, and every attempt. */
  report?: Report | null;
  text?: string | null;
  attempts?: Attempt[];
}

/** `Events` maps each event's name to the type of its data: `main(spwn: Spwn<{ pushed: { sha: string } }>)`. */
export interface Spwn<Events = Record<string, any>> {
  readonly project: { readonly id: string; readonly name: string; readonly dir: string };
  readonly workflow: { readonly name: string; readonly runId: string };
  /** Those that `meta.secrets` names, as they are now. Give one to a command in `env` or `input`, never in its arguments. */
  readonly secrets: Readonly<Record<string, string>>;

  /** Writes to the run's log, as `console.log` does: objects as JSON, errors with their stack. */
  log(...values: unknown[]): void;
  warn(...values: unknown[]): void;
  error(...values: unknown[]): void;

  /** In an event workflow, a sleep that has ended is not slept again at a wake. It keeps the run from parking. */
  sleep(ms: number, options?: Abortable): Promise<void>;
  /** True once the run is ending. From then on, calls reject with `stopped`; `log` and `state` still work. */
  readonly stopping: boolean;
  /** Resolves on Stop. Each `Promise.race` with it is kept until then, so do not race it in a loop. */
  untilStopped(): Promise<void>;
  /** On Stop, `cleanup` gets ten seconds in which calls work. Returns the undo. */
  onStop(cleanup: () => unknown): () => void;

  /** Listens to every session in the project. Returns the undo. */
  on<E extends keyof SpwnEvents>(event: E, handler: (event: SpwnEvents[E]) => unknown): () => void;
  off<E extends keyof SpwnEvents>(event: E, handler: (event: SpwnEvents[E]) => unknown): void;

  /** Results in order, 8 at a time by default. After a failure it starts no more, and rejects when the rest end. */
  map<T, R>(items: Iterable<T>, work: (item: T, index: number) => R | Promise<R>, options?: { concurrency?: number }): Promise<R[]>;
  /** Fences outside text for a prompt, so that it cannot close its own fence. Control codes are dropped. */
  quote(text: string | null | undefined): string;

  /** JSON that outlives runs, for each workflow. Synchronous. */
  readonly state: {
    get<T = any>(key: string): T | undefined;
    get<T = any>(key: string, fallback: T): T;
    /** On disk when it returns, so each call costs a disk write. Null or undefined deletes; a Set or a Map is refused. */
    set(key: string, value: unknown): void;
    delete(key: string): void;
    all(): Record<string, any>;
  };

  /**
   * Records `work`'s result, as JSON, under a name that is unique in the run. A later attempt does not call it. In an
   * event workflow, a failure that `main` catches and goes past is replayed too.
   */
  step<T>(name: string, work: () => T | PromiseLike<T>): Promise<Recorded<T>>;
  /** The next of `events` (by default, any), or null at the deadline, which is fixed when the wait is first reached. */
  wait<E extends keyof Events & string>(name: string, options?: { events?: readonly E[]; timeoutMs?: undefined }): Promise<RunEvent<Events, E>>;
  wait<E extends keyof Events & string>(name: string, options: { events?: readonly E[]; timeoutMs?: number }): Promise<RunEvent<Events, E> | null>;
  /** Waits for a person's reply in the inbox. Null at the deadline. */
  ask<const O extends string>(name: string, question: string, options: { options: readonly O[]; timeoutMs?: number }): Promise<O | null>;
  ask<T>(name: string, question: string, options: { schema: StandardSchema<T>; timeoutMs?: number }): Promise<T | null>;
  ask<T = string>(name: string, question: string, options?: { schema?: object; timeoutMs?: number }): Promise<T | null>;
  /**
   * Runs another workflow as a child, and gives its result or throws its error. The child has the permissions that both
   * have, both budgets and this run's variables. It stops when this run ends.
   */
  call<T = any>(workflow: string, inputs?: object, options?: CallOptions): Promise<T>;
  /** Leaves a note in the inbox. It takes the place of this workflow's last with the same `key`. */
  post(text: string, options?: { key?: string }): Promise<void>;
  /** Takes the note with that key out of the inbox, if it is still there. */
  withdraw(key: string): Promise<void>;
  /** Sends an event to a run of one of this project's workflows. */
  emit(workflow: string, id: string, event: string, data?: unknown, options?: { eventId?: string }): Promise<Emitted>;

  /** Runs a program, with no shell. A non-zero exit resolves too: check `ok`. */
  exec(cmd: string, args?: readonly (string | number | boolean)[], options?: ExecOptions & Abortable): Promise<ExecResult>;
  /** Runs a script with `/bin/sh`. Pass outside text in `env`, never in the script. */
  sh(script: string, options?: ExecOptions & Abortable): Promise<ExecResult>;

  /** Evaluates a contract in the project, or in `cwd`, with no agent. */
  verify(contract: Contract, options?: { cwd?: string }): Promise<Report>;

  /** UTF-8 files inside the project. Paths are relative to it. */
  readonly fs: {
    read(path: string): Promise<string>;
    /** Atomic, and makes the folders above. */
    write(path: string, text: string): Promise<void>;
    exists(path: string): Promise<boolean>;
    /** Files, sorted. `*`, `?`, `[a-z]`, `{a,b}` and `**`; names that start with a dot match only a dot. */
    glob(pattern: string): Promise<string[]>;
    /** A file, a link, or a folder with all that is in it. One that is not there is no error. */
    remove(path: string): Promise<void>;
  };

  /** Resolves for any status: check `ok`. */
  fetch(url: string | URL, options?: FetchOptions): Promise<FetchResponse>;

  readonly github: {
    /** `path` starts with "/". Gives the parsed body, its text if it is not JSON, or null. Any status but 2xx rejects. */
    rest<T = any>(method: string, path: string, body?: unknown, options?: GitHubOptions): Promise<T>;
    /** Gives `data`. A refused mutation rejects, as do errors with no data. Errors beside a query's data are logged. */
    graphql<T = any>(query: string, variables?: Record<string, unknown>, options?: GitHubOptions): Promise<T>;
    /** The items of every page of a GET, or the first `limit`. Rejects if GitHub lists only some, as past 1,000 in a search. */
    paginate<T = any>(path: string, options?: GitHubOptions & { limit?: number }): Promise<T[]>;
    /** Waits for one commit's checks, and those its pull request requires. "None yet" is no pass. Rejects after an hour by default. */
    waitForChecks(repo: string, sha: string, options?: { timeoutMs?: number }): Promise<ChecksOutcome>;
  };

  readonly sessions: {
    /** Starts an agent in a new worktree, on a new branch. If it fails, nothing is left. */
    create<S = AnySchemas>(options?: Equipped<SessionOptions, S>): Promise<Session>;
    /** Finds the session with that key or creates it, in one step. `prompt` is sent only on creating, and equipment always applies. */
    ensure<S = AnySchemas>(options: Equipped<SessionOptions, S> & { key: string }): Promise<Session>;
    /** This workflow's session with that key, from any run. */
    find<S = AnySchemas>(key: string | number, options?: Equipped<HookOptions, S>): Promise<Session | null>;
    /** Any session in the project. */
    get<S = AnySchemas>(id: string, options?: Equipped<HookOptions, S>): Promise<Session | null>;
    /** This workflow's sessions, or with `all` the project's, oldest first. */
    list(options?: { all?: boolean; /** Only those with commits that their base lacks. */ ahead?: boolean }): Promise<Session[]>;
  };

  readonly agents: {
    /** One turn with nobody to ask, so what no policy grants is refused. A failed turn gives `ok: false`. */
    run<T = any, S = AnySchemas>(prompt: string | Answering<Equipped<AgentRunOptions & Abortable, S>, T>, options?: Answering<Equipped<Omit<AgentRunOptions, "prompt"> & Abortable, S>, T>): Promise<AgentRunResult<T>>;
    list(): Promise<AgentInfo[]>;
  };
}

/** A value as it is after a trip through JSON: a Date is text, and methods are gone. */
export type Recorded<T> = 0 extends 1 & T ? any
  : T extends { toJSON(): infer Json } ? Json
  : T extends readonly unknown[] ? { [K in keyof T]: Recorded<T[K]> }
  : T extends object ? { [K in keyof T as 0 extends 1 & T[K] ? K : T[K] extends Function ? never : K]: Recorded<T[K]> }
  : T;

export type RunEvent<Events, Name extends keyof Events = keyof Events> = {
  [E in Name]: { name: E; data: Events[E]; id: string; source: string | null };
}[Name];

/**
 * A workflow's `export const webhook`: from a delivery to a run's id and an event, or null to ignore it.
 * The delivery's `event` is GitHub's name for it, or else the payload's `type`, or else "".
 */
export type Webhook = (delivery: { id: string; event: string; payload: any }) => { id: string; event: string; data?: unknown } | null | undefined;

export interface CallOptions {
  /** Names the child within this run, so that the call is safe to repeat and needs no step. An event run parks on it. */
  key?: string | number;
  /** The path of another allowed project, to find the workflow and run it in. See `permissions.projects`. */
  project?: string;
}

export interface GitHubOptions {
  /** Such as `{ accept: "application/vnd.github.diff" }`. */
  headers?: Record<string, string>;
}

export interface FetchOptions extends Abortable {
  method?: string;
  headers?: Record<string, string> | Headers;
  body?: string | URLSearchParams;
  /** Sent as the body, with its content type. */
  json?: unknown;
  /** One minute by default. */
  timeoutMs?: number;
}

export interface FetchResponse {
  status: number;
  /** Such as "Not Found". */
  statusText: string;
  ok: boolean;
  /** With lower-case names. */
  headers: Record<string, string>;
  body: string;
  text(): Promise<string>;
  json<T = any>(): Promise<T>;
}

export type PermissionMode = "default" | "acceptEdits" | "plan" | "bypassPermissions" | (string & {});

export type HookAnswer = string | string[] | null | undefined;

export interface HookPrompt extends HookQuestion {
  event: string;
  /** The session's id. */
  session: string;
}

export type HookPromptHandler = (prompt: HookPrompt) => HookAnswer | Promise<HookAnswer>;

export type PermissionHandler = (request: AgentRequest, context: HandlerContext) => PermissionAnswer | Promise<PermissionAnswer>;

export interface HandlerContext {
  session: Session;
  /** Is aborted once the agent no longer waits for the answer. Pass it on to the calls that you make. */
  signal: AbortSignal;
}

export type PermissionAnswer = "allow" | "deny" | null | undefined;

export interface Tool<Schema = unknown> {
  description: string;
  /** Of its input, which is an object: a JSON Schema, or a Standard Schema, which also types it. */
  schema?: Schema;
  /** Text is given to the agent as it is, and anything else as JSON. A throw is the tool's error. */
  run(input: OutputOf<Schema>, context: HandlerContext): unknown;
}

/** From each name, of up to 53 letters, digits, - and _, to its tool. */
export type Tools<Schemas = AnySchemas> = { [Name in keyof Schemas]: Tool<Schemas[Name]> };

/** A Standard Schema that can give its JSON Schema, such as zod's. */
export interface StandardSchema<Output = unknown> {
  readonly "~standard": { readonly types?: { readonly output: Output } | undefined; readonly jsonSchema: object };
}

/** The `Events` of a workflow whose `meta.events` has Standard Schemas: `Spwn<EventsOf<typeof meta>>`. */
export type EventsOf<Meta extends { events: object }> = { [E in keyof Meta["events"]]: OutputOf<Meta["events"][E]> };

type OutputOf<Schema> = Schema extends StandardSchema<infer Output> ? Output : any;
type AnySchemas = Record<string, unknown>;
type Equipped<Options, Schemas> = Omit<Options, "tools"> & { tools?: Tools<Schemas> };
type Answering<Options, Value> = Options & { schema?: StandardSchema<Value> | object };

export interface Abortable {
  /** Once it is aborted, the call ends, and rejects with its reason. */
  signal?: AbortSignal;
}

export type CreateSessionOptions = SessionOptions;

/** The session events come after their hooks. */
export interface SpwnEvents {
  "session-created": SessionEvent;
  "session-ready": SessionEvent;
  "session-turn": SessionEvent;
  "session-deleted": SessionEvent;
  "marked-ready": SessionEvent;
  "run-ended": RunEndedEvent;
  /** A person has let the project's confined sessions reach a host. */
  "host-allowed": HostAllowedEvent;
  /** Each new item in the project's inbox, except a post that a run has made while it was handling one. */
  inbox: InboxItem;
  status: StatusEvent;
}

/** Its fields are as fresh as its last call. */
export interface Session extends Readonly<SessionFields> {
  /** Answers an open question, or else queues a prompt. `submit: false` keeps the text as the start of the next. */
  send(text: string, options?: PromptOptions & { submit?: boolean }): Promise<void>;
  /** The reply to the latest prompt, once it is committed, or what blocks the agent. A failed turn rejects. */
  waitForTurn<T = any>(options?: WaitOptions): Promise<TurnResult<T>>;
  /** `send`, then `waitForTurn`. A `key` that this session has had is not sent again, and gives that turn's result. */
  prompt<T = any>(text: string, options?: PromptOptions & WaitOptions & Abortable & Answering<Checks, T> & { key?: string }): Promise<TurnResult<T>>;
  /** Answers a blocked agent with "allow", "deny", an option's id or, for a question, any text. */
  answer(answer: "allow" | "deny" | (string & {})): Promise<void>;
  /** Ends the turn under way, and commits what the agent has written. */
  interrupt(): Promise<void>;
  /** Gives a message to the turn under way, which goes on. With no such turn, it rejects with `conflict`. */
  steer(text: string): Promise<void>;
  /** Once its turns have ended: a new session at its head, with its equipment, whose agent remembers the conversation. */
  fork<S = AnySchemas>(options?: ForkOptions & Equipped<HookOptions, S>): Promise<Session>;

  /** The recent conversation, and any open question with numbered choices. */
  screen(): Promise<string>;
  /**
   * A key, by its name in tmux. Up, Down, Tab and BTab move; Enter, a digit, y or n chooses; Escape and C-c refuse or
   * interrupt. Other characters go into the draft, which Enter sends.
   */
  press(key: "Up" | "Down" | "Enter" | "Escape" | "C-c" | (string & {})): Promise<void>;

  /** Like `spwn.exec` and `spwn.sh`, in the worktree. */
  exec(cmd: string, args?: readonly (string | number | boolean)[], options?: ExecOptions & Abortable): Promise<ExecResult>;
  sh(script: string, options?: ExecOptions & Abortable): Promise<ExecResult>;
  /** `spwn.fs` in the worktree. It follows no link out of it, and never writes `.git`. */
  readonly fs: Spwn["fs"];

  status(): Promise<SessionStatus>;
  waitForStatus(status: SessionStatus | readonly SessionStatus[], options?: WaitOptions): Promise<SessionStatus>;
  lastMessage(): Promise<string | null>;
  transcript(): Promise<TranscriptTurn[]>;
  refresh(): Promise<Session>;
  /** Removes the worktree and branch. Unmerged work is first saved under `refs/spwn/`. */
  delete(): Promise<void>;

  /** Against the local base. Nothing is fetched. */
  mergeStatus(): Promise<SessionMergeStatus>;
  /** A unified diff from where it left its base, with work that is not yet committed. */
  diff(): Promise<string>;
  /**
   * Merges the base into the worktree. A conflict is left open: the turn that resolves it commits the merge. With `remote` or
   * `branch`, it fetches that branch and merges it instead: by default, the base's name on origin.
   */
  sync(options?: { remote?: string; branch?: string }): Promise<SyncOutcome>;
  /** Takes back a sync that is open. What was done towards it is first saved under `refs/spwn/`. */
  abortSync(): Promise<void>;
  /** Runs the `session-integrate` hooks on the merged result of its committed work, in a throwaway worktree. */
  verifyMerge(options?: Abortable & {
    /** Sessions to merge first, in order. `merge({ verified })` then lands them all, each as one commit on the base's line. */
    with?: readonly (Session | string)[];
    /** Commit what each has left uncommitted first. */
    commitFirst?: boolean;
    /** Run beside no other verification that could use the same port or database. */
    exclusive?: boolean;
    /** Check the base with nothing merged, to tell whether a failure is the session's. The outcome lands nothing. */
    baseAlone?: boolean;
  }): Promise<VerifyOutcome>;
  /** Fast-forwards its base to the remote's branch of that name, and tells whether it moved. If they have diverged, or the base has what was taken off that: `conflict`. */
  pullBase(options?: { remote?: string }): Promise<boolean>;
  /** Lands on the base and gives a summary, or rejects with `conflict`, `base-busy`, `stale` or `verify`. */
  merge(options?: MergeOptions): Promise<string>;
  markReady(): Promise<void>;
  /**
   * Pushes, never by force: if the remote has moved on, it rejects with `conflict`. `branch` is by default its own name.
   * Somebody else's, such as a pull request's, takes the consent and checks of a landing. A default branch is `denied`.
   */
  push(options?: { remote?: string; branch?: string }): Promise<Pushed>;
}

type Several<T> = T | readonly T[];

// From here on, this file is generated from the server's own declarations.

/** A workflow's `export const meta`. */
export interface WorkflowMeta {
  name?: string;
  description?: string;
  /** Restart `main` whenever it returns or throws, after 5, 10, 20 ... 300 seconds. */
  keepAlive?: boolean;
  inputs?: Record<string, WorkflowInput>;
  /**
   * From each event's name to the JSON Schema, or Standard Schema, of its data. This makes an event workflow: it has
   * many runs, which park while they wait, and its calls with effects must be in steps.
   */
  events?: Record<string, object>;
  /** The events that may create a run. */
  starts?: readonly string[];
  /** A cron expression. On while the workflow's autostart is. */
  schedule?: string | {
    cron: string;
    /** By default, the time zone in which `spwn autostart` was given. */
    timezone?: string;
  };
  /** Once it is spent, live turns are interrupted and new ones reject with `budget`. It survives restarts. */
  budget?: { usd?: number; tokens?: number; per?: "run" | "day" | "month" };
  /** The secrets that it reads as `spwn.secrets`. It does not start without them. */
  secrets?: readonly string[];
  /** For each of its sessions that has no `confine` of its own. */
  confine?: boolean | Confine;
  /** Absent, everything is allowed. Present, only what it lists: any other call rejects with `denied`. */
  permissions?: Permissions;
  /** Offers the workflow to Agent Tool Protocol clients, as `api.workflows.NAME(inputs)`. */
  expose?: boolean;
  /** The limit on the JavaScript heap. 256 by default. */
  memoryMb?: number;
}

export interface WorkflowInput {
  /** When absent: the type of `default` or of `choices`, or else "string". A "list" is of texts. */
  type?: "string" | "number" | "boolean" | "list";
  /** Taken when the input is missing or empty. If it is a list or an object with no `type`, give the input as JSON. */
  default?: unknown;
  /** The only values that it, or each item of a list, may have. */
  choices?: readonly (string | number)[];
  description?: string;
  required?: boolean;
}

/** A program or an agent that the workflow starts is not confined by these. */
export interface Permissions {
  /** Programs, by name or by path. `spwn.sh` needs "sh", which is as good as `true`. */
  exec?: boolean | readonly string[];
  /** Hosts, as in "example.com", "*.example.com" or "localhost:3000". Each redirect is checked too. */
  fetch?: boolean | readonly string[];
  /** Patterns for `spwn.fs`, with links resolved. `.spwn/` and `.git/` are never writable. */
  fs?: boolean | { read?: boolean | readonly string[]; write?: boolean | readonly string[] };
  /** `session.push` needs "write". */
  github?: "read" | "write" | false;
  /** `spwn.sessions`, `spwn.agents` and `spwn.on`. */
  sessions?: boolean;
  /** The other projects that it may work in, by their paths, as in "../api". Each must be allowed too. */
  projects?: boolean | readonly string[];
}

export interface ExecOptions {
  /** Relative to the project, or for a session's command, to the project's folder in its worktree. */
  cwd?: string;
  /** Added to the variables of the command that started the run. */
  env?: Record<string, string>;
  input?: string;
  /** Ten minutes by default. */
  timeoutMs?: number;
}

export interface HookOptions {
  /** Answers a hook's `spwn prompt` with a label or several. Null, a throw or five minutes' wait declines. */
  onHookPrompt?: HookPromptHandler;
  /** Decides each request for permission that `allow` and `deny` leave open. Null asks a person. */
  onPermission?: PermissionHandler;
  /** Functions of the workflow that the agent can call. */
  tools?: Tools;
}

/** Give a `command`, which runs where the agent does, or a `url`. */
export interface McpServer {
  command?: string;
  args?: readonly string[];
  env?: Record<string, string>;
  url?: string;
  headers?: Record<string, string>;
}

export interface EquipOptions {
  /** Added to the agent's standing instructions. */
  system?: string;
  /** Its reasoning effort, such as "low" or "high". */
  effort?: string;
  /** More variables for the agent. */
  env?: Record<string, string>;
  mcpServers?: Record<string, McpServer>;
  /** Give the agent tools to leave a note in the inbox, and to ask a person there without ending its turn. */
  inbox?: boolean;
  /** Commands to grant unasked, as in "make test" or "git log *". Each part of a compound command must be listed. */
  allow?: readonly string[];
  /** Commands to refuse unasked, with any further arguments. It wins over `allow`. */
  deny?: readonly string[];
}

export interface ForkOptions {
  title?: string;
  /** If a session already has this key, it is returned and no fork is made. */
  key?: string;
  branch?: string;
}

/** What a confined session may have, beyond its worktree and the machine's tool chains. */
export interface Confine {
  /**
   * Hosts, as in `permissions.fetch`. `"*"` is any public one, and loopback needs its port: `"localhost:5432"`. With
   * none given, it reaches the registries of npm, pip, cargo and Go.
   */
  network?: readonly string[];
  /** More paths to show, read-only. A relative one starts at the project. */
  read?: readonly string[];
  /** The names of more variables to pass in. */
  env?: readonly string[];
}

export interface PromptOptions {
  /** The prompt's first word is one of the agent's own commands, such as `/compact`. Otherwise it is all text. */
  command?: boolean;
  /** Text files and images to attach. A relative path is looked for in the worktree, and then in the project. */
  files?: readonly string[];
  /** For the commit of the turn's work. */
  commitMessage?: string;
  /** For this turn alone. */
  model?: string;
  /** For this turn alone. */
  permissionMode?: PermissionMode;
}

export interface SessionOptions extends PromptOptions, EquipOptions, HookOptions {
  /** The path of another allowed project, to work in. */
  repo?: string;
  /** By default, the agent's own choice. */
  model?: string;
  /**
   * By default a confined agent asks for nothing, and any other has "acceptEdits", so that only its commands may need
   * permission. "default" asks before edits too.
   */
  permissionMode?: PermissionMode;
  title?: string;
  /** Your own name for the session, unique within the workflow. */
  key?: string;
  /** An id from `agents.list()`. */
  agent?: string;
  /** Sent at once. `waitForTurn` gives the reply. */
  prompt?: string;
  /** Any ref. By default, the branch that the run's autostart is pinned to, or else the one that is checked out. */
  base?: string;
  /** The name of its branch, which must be new. By default, one under `spwn/`. */
  branch?: string;
  /** Fetch the base first. A local branch is not moved: the session starts from its upstream, if that is newer. */
  fetch?: boolean;
  /** Start at another session's last commit. */
  from?: Session | string;
  /** Whether it works in a sandbox, and with what. By default as `meta.confine` says, or else wherever it can. */
  confine?: boolean | Confine;
  /** With a cluster: the labels that its node must have, or "local" to keep it on this machine. */
  machine?: "local" | Record<string, string>;
  /** How long the agent may take to start. Two minutes by default. */
  readyTimeoutMs?: number;
}

export interface AgentRunOptions extends SessionOptions, Checks {
  /** Within one run, a key that has been used is not sent again, and gives that turn's result. */
  key?: string;
  /** The one prompt. */
  prompt: string;
  /** Work in this folder, with no worktree and no commit. */
  cwd?: string;
  timeoutMs?: number;
}

export interface WaitOptions {
  /** Rejects with `timeout`, and the agent goes on. No limit by default. */
  timeoutMs?: number;
}

export interface MergeOptions {
  /** Commit what is uncommitted first. True by default. */
  commitFirst?: boolean;
  /**
   * Land only what this verified: the sessions in it that have not landed, all or none. If the result would now have
   * other files, reject with `stale`.
   */
  verified?: VerifyOutcome;
  /** Land the work as one commit. The session's branch is moved to it. */
  squash?: boolean;
  /** The message of the squash, or else of a merge commit, which is then made even where none is needed. */
  message?: string;
  /** Push the result to the base's branch on this remote first, never by force. If that has moved, it is `stale`. */
  remote?: string;
}

/** What fails goes back to the agent. If it still fails, the turn rejects with `schema` or `verify`. */
export interface Checks {
  /** A JSON Schema, or a Standard Schema such as zod's, for the agent's answer, which becomes `value`. */
  schema?: object;
  verify?: Contract;
  recovery?: Recovery;
}

/** The clauses are evaluated in this order. An entry's `repo` is a folder, relative to where that is done. */
export interface Contract {
  files_exist?: Several<string | { repo?: string; path: string }>;
  files_absent?: Several<string | { repo?: string; path: string }>;
  contains?: Several<{ repo?: string; path: string; text: string }>;
  matches?: Several<{ repo?: string; path: string; pattern: string }>;
  /** The file is not blank, has each section, and has no line that starts with a marker such as TODO. */
  doc?: Several<string | {
    repo?: string;
    path: string;
    requires_sections?: Several<string>;
    forbids_markers?: Several<string>;
    min_lines?: number;
  }>;
  yaml?: Several<{ repo?: string; path: string; root?: "map" | "list" | "scalar" }>;
  /** Its paths are keys with dots between. */
  json?: Several<{
    repo?: string;
    path: string;
    root?: "map" | "list";
    required_paths?: Several<string>;
    non_empty_paths?: Several<string>;
    array_items_require?: Record<string, Several<string>>;
    array_none_match?: Several<{ path?: string; field: string; equals?: unknown }>;
  }>;
  glob?: Several<{
    repo?: string;
    path: string;
    min_matches?: number;
    max_matches?: number;
    non_empty?: boolean;
  }>;
  /** No line under `path` matches any of the patterns. */
  source_absent?: Several<{
    repo?: string;
    path: string;
    patterns?: Several<string>;
    extensions?: Several<string>;
    prune?: Several<string>;
  }>;
  /** Text is a script for bash. */
  commands?: Several<string | CommandCheck>;
  /** Nothing else has changed since before the prompt. A path that ends in a slash allows all that is under it. */
  changed_paths_only?: string | { repo?: string; path: string } | readonly (string | { repo?: string; path: string })[];
  repos_clean?: Several<string | { repo?: string; pushed?: boolean; network?: boolean; remote_timeout_ms?: number }>;
}

/** Give a program as `exec`, or a script for bash as `run`. */
export interface CommandCheck {
  repo?: string;
  exec?: string;
  args?: Several<string>;
  run?: string;
  cwd?: string;
  env?: Record<string, string>;
  /** 30 seconds by default for `exec`, and a day for `run`. To run out is a fault, not a failure. */
  timeout_ms?: number;
  stdout_contains?: string;
  stdout_matches?: string;
  /** Files that the command must write anew. */
  regenerates?: Several<string>;
  /** Exit codes which mean that the check could not run. */
  fault_exit_codes?: Several<number>;
}

/** The bounds on trying again, for a checked turn or a packet's prompt. */
export interface Recovery {
  /** In each attempt, after the agent has died or fallen silent. 2 by default. */
  resume_attempts?: number;
  /** How many messages `spwn packet steer` may send to one prompt. It does not bound `session.steer`. */
  max_steers?: number;
  /** After the agent has failed: 3 to 5 times by default, by the class of failure. */
  retry?: {
    max_attempts?: number;
    base_delay_ms?: number;
    max_delay_ms?: number;
    jitter?: boolean;
    class_attempts?: Record<string, number>;
  };
  /** After a check has failed: 2 times by default. */
  repair?: {
    enabled?: boolean;
    max_attempts?: number;
    trigger_on_nominal_success_with_failed_verifier?: boolean;
    trigger_on_provider_failure_with_workspace_changes?: boolean;
    trigger_on_retry_exhaustion_with_workspace_changes?: boolean;
  };
}

export type ErrorCode =
  | "stopped" | "timeout" | "too-large" | "denied" | "invalid" | "not-found" | "http" | "git" | "duplicate-key"
  | "agent-missing" | "agent-login" | "agent-exited" | "agent-silent" | "agent-error" | "usage-limit" | "budget"
  | "commit-failed" | "conflict" | "base-busy" | "stale" | "schema" | "verify" | "check-fault" | "needs-step"
  | "confine-unavailable" | "machine" | "store" | "internal";

export type RunStatus = "running" | "stopping" | "restarting" | "parked" | "finished" | "failed" | "stopped" | "interrupted" | "stuck";

export interface Emitted {
  /** The run has the event, and needs nobody. */
  ok: boolean;
  outcome: "accepted" | "duplicate" | "refused";
  did: "started" | "nudged" | "continued" | "none";
  why: "returned" | "not-a-start" | "nothing-due" | "stuck" | "stopped" | null;
  ref: string;
  eventId: string;
}

export interface ExecResult {
  /** Null after a signal. */
  code: number | null;
  ok: boolean;
  stdout: string;
  stderr: string;
}

export interface ChecksOutcome {
  ok: boolean;
  failed: {
    name: string;
    url: string | null;
    summary: string;
    /** The end of its job's log. Null if GitHub Actions did not run it, or if the log cannot be read. */
    log: string | null;
  }[];
}

export interface AgentInfo {
  id: string;
  name: string;
  installed: boolean;
  /** The options that it honours, and "images", "fork" and "steer" if it can do those. */
  supports: string[];
}

export interface AgentRunResult<T = any> extends Checked<T> {
  /** All that the agent said in the turn. */
  text: string | null;
  /** Null if nothing changed. */
  commit: string | null;
  /** New files that were left out of the commit: secrets, and anything over 50 MB. */
  heldBack: string[];
  /** The requests for permission that were refused. */
  refused: { title: string; command: string | null }[];
  usage: Usage;
  ok: boolean;
  error: string | null;
  code: ErrorCode | null;
  /** The session's `id`. Null if the agent never started. */
  sessionId: string | null;
}

export interface SessionFields {
  id: string;
  title: string;
  kind: "agent";
  agent: string;
  workflow: string | null;
  key: string | null;
  /** Null only for an `agents.run` that had no worktree, or changed nothing. */
  branch: string | null;
  baseBranch: string | null;
  /** The worktree. */
  cwd: string;
  /** Its agent, and all that runs on what the agent wrote, is in a sandbox. */
  confined: boolean;
  /** Where it last ran: "local", or a node of the cluster. Null if it is for the cluster, and has yet to run. */
  machine: string | null;
  /** The agent's own id for the conversation. */
  sessionId: string | null;
  /** A prompt was sent whose reply `waitForTurn` has not yet returned. Kept across restarts. */
  awaitingTurn: boolean;
  /** `markReady` has said that its work may land. Landing clears it, and so does a prompt unless a merge is open. */
  ready: boolean;
  /** Its latest landing, even if a person has since taken that back. */
  landed: {
    /** The commit that the base was moved to. */
    commit: string;
    at: number;
  } | null;
  /** Of the run that made it, or a later one of that workflow that prompted it. Null if a person made it. */
  runStatus: RunStatus | null;
}

export type SessionStatus = "thinking" | "blockedPermission" | "blockedQuestion" | "done" | "error" | "idle";

export interface SessionEvent {
  event: string;
  projectId: string;
  /** The session's `id`. */
  terminalId: string;
  /** The agent's own id for the conversation. */
  sessionId: string | null;
  turnUuid: string | null;
  branch: string | null;
  worktree: string;
  /** Null for a session that a person made. */
  workflow: { name: string; key: string | null } | null;
}

export interface StatusEvent {
  /** The session's `id`. */
  terminalId: string;
  status: SessionStatus;
}

export interface RunEndedEvent {
  workflow: string;
  runId: string;
  status: RunStatus;
}

export interface HostAllowedEvent {
  host: string;
}

export interface InboxItem {
  id: string;
  kind: "question" | "post" | "blocked" | "stuck";
  /**
   * The id of the project that its run and its session are in. For a child's item, that can be another. It is empty for
   * an item about the server itself.
   */
  project: string;
  run: string | null;
  session: string | null;
  text: string;
  options: string[];
  schema: object | null;
  at: number;
  deadline: number | null;
  cursor: string;
}

export interface HookQuestion {
  question: string;
  header: string | null;
  multiSelect: boolean;
  options: { label: string; description: string | null }[];
}

export type TurnResult<T = any> = FinishedTurn<T> | BlockedTurn;

export interface FinishedTurn<T = any> extends Checked<T> {
  /** All that the agent said in the turn. */
  text: string | null;
  /** Null if nothing changed. */
  commit: string | null;
  /** New files that were left out of the commit: secrets, and anything over 50 MB. */
  heldBack: string[];
  /** The requests for permission that were refused. */
  refused: { title: string; command: string | null }[];
  usage: Usage;
  blocked?: undefined;
  turnUuid: string;
  /** It is "idle" if the turn was interrupted. */
  status: "done" | "idle";
}

export interface BlockedTurn {
  blocked: true;
  status: "blockedPermission" | "blockedQuestion";
  /** The recent conversation and the open question, as text. */
  screen: string;
  request: AgentRequest;
  text?: undefined;
  value?: undefined;
}

export interface AgentRequest {
  kind: "permission" | "question";
  title: string;
  options: { id: string; label: string; kind: string; description?: string }[];
  /** The command that the agent wants to run. */
  command?: string;
  /** The plan that the agent wants approved. */
  plan?: string;
  /** The edit that the agent wants to make, as a unified diff. */
  diff?: string;
  /** The question takes several of its options: answer with a JSON list of them, or with commas between. */
  multiple?: boolean;
  /** For a permission, as the protocol names it: "execute", "edit", "read", "fetch", "other" and more. */
  toolKind?: string;
  /** The tool's input, as the agent words it. */
  input?: any;
  /** The files that it is about. */
  paths?: string[];
}

/** What the agent does not report is null, never 0. */
export interface Usage {
  tokens: number | null;
  usd: number | null;
}

export interface TranscriptTurn {
  uuid: string;
  parentUuid: string | null;
  /** A tool's result is the user's. */
  role: "user" | "assistant";
  timestamp: string;
  model: string | null;
  blocks: {
    kind: "text" | "thinking" | "toolUse" | "toolResult";
    text: string;
    name: string | null;
    isError: boolean;
    id: string | null;
  }[];
}

export interface SessionMergeStatus {
  branch: string | null;
  baseBranch: string | null;
  /** `head` and `base` are the two commits that were compared. */
  head: string | null;
  base: string | null;
  ahead: number;
  behind: number;
  changedFiles: string[];
  /** The files that would conflict. */
  conflicts: string[];
  /** Why `conflicts` could not be worked out. */
  previewUnavailable: string | null;
  uncommitted: boolean;
  midTurn: boolean;
  willFastForward: boolean;
  /** The files of a sync that are not resolved yet. */
  syncConflicts: string[];
  /** Other sessions, for the same base, that have changed some of the same files. */
  overlaps: {
    /** The other session's `id`. */
    terminalId: string;
    title: string;
    files: string[];
  }[];
  /** The base, then that one's base for as long as it is a session's branch. */
  mergePath: string[];
  /** Why `merge` would be refused just now, other than for a conflict. */
  blocker: string | null;
  /** The blocker is a change to a protected path, which a finished session's inbox item asks about. */
  awaitsConsent: boolean;
  /** Files with a person's uncommitted work that landing would touch. */
  humanBlockers: string[];
  /** Always 0, with `stagingFiles` empty: work is never put on a staging branch. */
  stagingAhead: number;
  stagingFiles: string[];
}

export type SyncOutcome =
  | { outcome: "upToDate" }
  | { outcome: "merged"; summary: string }
  | { outcome: "conflicted"; conflicts: string[] }
  | { outcome: "replayedResolution"; files: string[] };

export interface VerifyOutcome {
  /** False if there are no scripts. */
  ok: boolean;
  noScripts: boolean;
  runs: {
    script: string;
    ok: boolean;
    exitCode: number | null;
    /** The end of what the script wrote, which is where a failure says why. */
    output: string;
  }[];
  head: string;
  base: string;
  /** The id of the files that were checked. */
  tree?: string;
  /** Null unless `with` was given. Then, those sessions and then this one, less any that had landed already. */
  members?: { id: string; head: string; ready: boolean }[] | null;
  /** Another verification ran meanwhile, and the two could have used the same port or database. */
  overlapped?: boolean;
}

export interface Pushed {
  remote: string;
  branch: string;
  commit: string;
  /** True if the worktree has work that is not committed, and so was not pushed. */
  uncommitted?: boolean;
}

/** What a turn gains from `Checks`. */
export interface Checked<T = any> {
  value?: T;
  report?: Report | null;
  attempts?: Attempt[];
}

export interface Report {
  ok: boolean;
  items: ReportItem[];
  failures: ReportItem[];
  /** The checks that could not run. */
  faults: ReportItem[];
}

export interface ReportItem {
  kind: string;
  repo: string | null;
  path: string | null;
  command: string | null;
  cwd: string | null;
  ok: boolean;
  fault: boolean;
  details: string;
}

export interface Attempt {
  attempt: number;
  mode: "run" | "retry" | "repair";
  status: "running" | "completed" | "failed" | "verification_failed" | "verifier_fault";
  resumes: number;
  failureClass: string | null;
  error: string | null;
  report: Report | null;
  startedAt: number;
  completedAt: number | null;
}
