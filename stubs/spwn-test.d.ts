// What `spwn test` gives to the files in .spwn/tests/. `spwn new` writes this file.

declare module "spwn:test" {
  /** `timeoutMs` is real time: 30 seconds by default. */
  export const test: TestFunction & { skip: TestFunction };
  export function describe(name: string, define: () => void): void;
  export function expect(found: unknown): Matchers & { not: Matchers };

  export interface TestFunction {
    (name: string, body: (t: Stage) => unknown): void;
    (name: string, options: { timeoutMs?: number }, body: (t: Stage) => unknown): void;
  }

  export interface Matchers {
    toBe(wanted: unknown): void;
    toEqual(wanted: unknown): void;
    /** Like `toEqual`, but objects may have more keys. */
    toMatchObject(wanted: object): void;
    /** Part of a text, or an item of a list. */
    toContain(wanted: unknown): void;
    toMatch(wanted: string | RegExp): void;
    toHaveLength(wanted: number): void;
    toBeGreaterThan(wanted: number): void;
    toBeGreaterThanOrEqual(wanted: number): void;
    toBeLessThanOrEqual(wanted: number): void;
    toBeLessThan(wanted: number): void;
    toBeTruthy(): void;
    toBeFalsy(): void;
    toBeDefined(): void;
    toBeNull(): void;
    toBeUndefined(): void;
  }

  /** A clone of the project and an empty store. Each call resolves once all that it set off has come to rest. */
  export interface Stage {
    /** Each reply is used once, by the first prompt that fits. A prompt with none, or one left over, fails the test. */
    agent(...replies: (string | AgentReply)[]): void;
    /** `route` is as in "GET https://example.com/a?b=1". The latest that fits answers, as often as it is asked. */
    fetch(route: string | RegExp, reply: Response | ((request: Request) => Response | Promise<Response>)): void;
    /** `route` is as in "POST /graphql", and `body` is the JSON to answer with, or text such as a diff. */
    github(route: string | RegExp, body: object | string | null | ((request: Request) => unknown), more?: Omit<Response, "json" | "body">): void;
    /** Stands in for a workflow, each time that `spwn.call` starts it. With no reply, or an undefined one, the real one runs. */
    child(workflow: string, reply: ChildReply | ((call: Call) => ChildReply | undefined | Promise<ChildReply | undefined>)): void;
    /** Makes an allowed repository at `../NAME`, with these files in its one commit, and gives its whole path. */
    project(name: string, files?: Record<string, string>): Promise<string>;
    /** Puts a shell script first on the PATH. */
    program(name: string, script: string): Promise<void>;

    /** `text` ends with any files that are attached. */
    readonly prompts: readonly { text: string; session: string; images: number; model: string | null; permissionMode: string | null; system: string | null; effort: string | null }[];
    /** What `session.steer` has said to a turn. Give that turn a `takesMs`, so that it is still under way. */
    readonly steers: readonly { text: string; session: string }[];
    /** Each of the replies' `calls`, with what the tool gave. */
    readonly toolCalls: readonly { name: string; input: any; text: string; isError: boolean; session: string }[];
    readonly requests: readonly Request[];
    /** Each `spwn.call` that has tried to start or resume a child, scripted or real. */
    readonly calls: readonly Call[];
    /** Oldest first, with children and those of other projects. */
    readonly runs: readonly Run[];

    /** `start`, then `finish`. */
    run(workflow: string, inputs?: object, options?: { id?: string }): Promise<Run>;
    /** Runs it until it has to wait. The clock stands still. */
    start(workflow: string, inputs?: object, options?: { id?: string }): Promise<Run>;
    /** Moves the clock until the run ends, by a year at most. Rejects unless it has finished. */
    finish(run: Run): Promise<Run>;
    advance(span: number | Partial<Record<"ms" | "seconds" | "minutes" | "hours" | "days" | "weeks", number>>): Promise<void>;
    /** Before anything is started. The clock otherwise starts at the real time. */
    setTime(time: string | number | Date): Promise<void>;
    stop(run: Run): Promise<void>;
    resume(run: Run): Promise<void>;
    /** Turns its schedule on. */
    autostart(workflow: string, inputs?: object): Promise<void>;
    emit(workflow: string, id: string, event: string, data?: unknown, options?: { eventId?: string }): Promise<{ ok: boolean; outcome: string; did: string; why: string | null; run: Run | null }>;

    inbox(): Promise<InboxItem[]>;
    /** Answers `item`, or else the oldest question or blocked agent. */
    reply(answer: unknown, item?: InboxItem): Promise<void>;
    sessions(): Promise<{ id: string; title: string; key: string | null; branch: string | null; cwd: string; status: string; ready: boolean }[]>;
    /** The workflow's `spwn.state`, after `values` have been put in it. */
    state(workflow: string, values?: object): Promise<Record<string, any>>;
    read(path: string): Promise<string>;
    write(path: string, text: string): Promise<void>;
    /** Runs a script in the clone, and gives its output. Rejects unless it exits with 0. */
    sh(script: string): Promise<string>;
  }

  /** Its fields are as fresh as the test's last call. */
  export interface Run {
    readonly ref: string;
    readonly workflow: string;
    /** The `ref` of the run that called it. */
    readonly parent: string | null;
    readonly status: "running" | "stopping" | "restarting" | "parked" | "finished" | "failed" | "stopped" | "stuck";
    readonly result: any;
    readonly error: string | null;
    readonly code: string | null;
    readonly restarts: number;
    readonly waitingFor: string | null;
    readonly usage: { tokens: number | null; usd: number | null };
    readonly log: readonly string[];
  }

  export interface AgentReply {
    /** Only for a prompt that holds this. */
    when?: string | RegExp;
    /** First blocks on this request. If it is refused, the turn ends there. */
    permission?: string;
    /** Like `permission`, for a command, which `allow`, `deny` and `onPermission` decide on. It is not run. */
    command?: string;
    question?: string;
    options?: string[];
    /** Then calls the workflow's tools, in order. */
    calls?: { tool: string; input?: object }[];
    takesMs?: number;
    /** From each path in its worktree to the text, or to null to remove the file. */
    writes?: Record<string, string | null>;
    say?: string;
    /** Said in a code fence, as the answer to a `schema`. */
    json?: unknown;
    tokens?: number;
    usd?: number;
    /** The turn then fails with this code. */
    fail?: string | { code?: string; message?: string; resetsAt?: number };
  }

  export interface Call {
    workflow: string;
    inputs: Record<string, any>;
    key: string | null;
    /** The whole path of the project that it runs in. */
    project: string;
  }

  export interface ChildReply {
    takesMs?: number;
    result?: unknown;
    /** It throws an error with this message, or with these fields. */
    error?: string | { message?: string; code?: string; [field: string]: unknown };
  }

  export interface Request {
    method: string;
    /** For GitHub, from the first slash of the path. */
    url: string;
    headers: Record<string, string>;
    body: string | null;
    json?: any;
  }

  export interface Response {
    status?: number;
    headers?: Record<string, string>;
    body?: string;
    json?: unknown;
    takesMs?: number;
  }

  export interface InboxItem {
    id: string;
    kind: "question" | "post" | "blocked" | "stuck";
    run: string | null;
    text: string;
    options: string[];
  }
}

declare module "*.md" {
  const text: string;
  export default text;
}

declare module "*.txt" {
  const text: string;
  export default text;
}
