// Works a GitHub Projects board. Each column has a persona, and each ticket has one session that follows it across.
//
// Name the columns below as your board does. The token needs the `project` scope.
// To have a column's work done again, move the ticket out of that column and back.
import type { Spwn, SpwnError, WorkflowMeta } from "./spwn";

export const meta: WorkflowMeta = {
  description: "Move a board's tickets through their columns, with a persona for each",
  permissions: { github: "write", sessions: true },
  keepAlive: true,
  inputs: {
    repo: { description: "owner/name of this repository; the board's other tickets are left alone", required: true },
    board: { type: "number", description: "The project's number, from its address", required: true },
    owner: { description: "The board's owner, if it is not the repository's" },
    tickets: { default: 3, description: "How many are worked on at once" },
    pollSeconds: { default: 60 },
    anyAuthor: { default: false, description: "Also take issues from outsiders, whose text then reaches the agent" },
  },
};

const COLUMNS: Record<string, { persona: string; next: string }> = {
  Todo: { persona: "You are the planner. Read the code, and reply with a short plan for this ticket. Change nothing yet.", next: "In Progress" },
  "In Progress": { persona: "You are the engineer. Implement this ticket, with tests.", next: "In Review" },
  "In Review": { persona: "You are the reviewer. Read this branch's changes for the ticket critically, and fix what is wrong.", next: "Done" },
};
const TRUSTED = ["OWNER", "MEMBER", "COLLABORATOR"];
const LONGEST_BACKOFF_MS = 3_600_000;

const ITEM = /* GraphQL */ `
  fragment Item on ProjectV2Item {
    id
    status: fieldValueByName(name: "Status") { ... on ProjectV2ItemFieldSingleSelectValue { name updatedAt } }
    content { ... on Issue { number title body state authorAssociation repository { nameWithOwner } } }
  }`;
const BOARD = /* GraphQL */ `
  query Board($owner: String!, $board: Int!, $after: String) {
    repositoryOwner(login: $owner) {
      ... on ProjectV2Owner {
        projectV2(number: $board) {
          id
          field(name: "Status") { ... on ProjectV2SingleSelectField { id options { id name } } }
          items(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes { ...Item } }
        }
      }
    }
  } ${ITEM}`;
const ONE_ITEM = /* GraphQL */ `query OneItem($id: ID!) { node(id: $id) { ...Item } } ${ITEM}`;
const MOVE = /* GraphQL */ `
  mutation Move($project: ID!, $item: ID!, $field: ID!, $option: String!) {
    updateProjectV2ItemFieldValue(input: { projectId: $project, itemId: $item, fieldId: $field, value: { singleSelectOptionId: $option } }) {
      projectV2Item { id }
    }
  }`;

type Inputs = { repo: string; board: number; owner?: string; tickets: number; pollSeconds: number; anyAuthor: boolean };
type Issue = { number: number; title: string; body: string; state: string; authorAssociation: string; repository?: { nameWithOwner: string } };
type Item = { id: string; status: { name: string; updatedAt: string } | null; content: Issue | null };
type Board = { id: string; field: { id: string; options: { id: string; name: string }[] }; items: Item[] };

const same = (a = "", b = "") => a.toLowerCase() === b.toLowerCase();
const columnOf = (item: Item) => Object.entries(COLUMNS).find(([name]) => same(name, item.status?.name))?.[1];
/** Names one stay of a ticket in a column. As a prompt's key, it keeps a restart from paying for that stay twice. */
const stay = (item: Item | null) => `${item?.id} ${item?.status?.name} ${item?.status?.updatedAt}`;

export default async function main(spwn: Spwn, inputs: Inputs) {
  const working = new Set<string>();
  const givenUp = new Set<string>();
  const setbacks = new Map<string, { count: number; retryAt: number }>();
  let waiting: Item[] = [];
  let board: Board;

  while (!spwn.stopping) {
    try {
      board = await readBoard();
      waiting = board.items.filter(isOurs).filter(({ id }) => Date.now() >= (setbacks.get(id)?.retryAt ?? 0));
      startMore();
    } catch (error) {
      // Throwing would restart main, and lose sight of the tickets that are being worked on.
      if ((error as SpwnError).code !== "http" && (error as SpwnError).code !== "timeout") throw error;
      spwn.warn(error);
    }
    await spwn.sleep(inputs.pollSeconds * 1000);
  }

  function isOurs(item: Item | null): item is Item {
    const issue = item?.content;
    if (!item || !issue || !columnOf(item) || givenUp.has(stay(item))) return false;
    const isTrusted = inputs.anyAuthor || TRUSTED.includes(issue.authorAssociation);
    return isTrusted && issue.state === "OPEN" && same(issue.repository?.nameWithOwner, inputs.repo);
  }

  function startMore() {
    while (working.size < inputs.tickets && waiting.length && !spwn.stopping) {
      const { id } = waiting.shift()!;
      if (working.has(id)) continue;
      working.add(id);
      follow(id).finally(() => (working.delete(id), startMore()));
    }
  }

  /** Takes a ticket from column to column. It is read afresh each time, since a person can move it too. */
  async function follow(id: string) {
    let item: Item | null = null;
    try {
      // Just after a move, GitHub may still show the old column. The next poll takes it from there.
      for (let done = ""; isOurs((item = await readItem(id))) && stay(item) !== done; done = stay(item)) {
        await work(item, item.content!);
        setbacks.delete(id);
      }
    } catch (error) {
      // These are the turn's own result, which its key would give again. Others are tried again later.
      if (["agent-error", "agent-exited", "agent-silent"].includes((error as SpwnError).code)) givenUp.add(stay(item));
      else backOff(id);
      if (!spwn.stopping) spwn.error(item?.content ? `#${item.content.number}:` : `${id}:`, error);
    }
  }

  /** Doubles the wait after each failure in a row, such as a move that the token may not make. */
  function backOff(id: string) {
    const count = setbacks.get(id)?.count ?? 0;
    const delayMs = Math.min(inputs.pollSeconds * 1000 * 2 ** count, LONGEST_BACKOFF_MS);
    setbacks.set(id, { count: count + 1, retryAt: Date.now() + delayMs });
  }

  async function work(item: Item, issue: Issue) {
    const { persona, next } = columnOf(item)!;
    const session = await spwn.sessions.ensure({ key: item.id, title: `#${issue.number} ${issue.title}` });
    const ask = () => session.prompt(persona + spwn.quote(`${issue.title}\n\n${issue.body}`), { key: stay(item) });
    let turn = await ask();
    while (turn.blocked) {
      spwn.warn(`#${issue.number} needs you: spwn session show ${session.id.slice(0, 8)}`);
      await session.waitForStatus(["thinking", "done", "idle", "error"]);
      turn = await ask();
    }
    spwn.log(`#${issue.number}, ${item.status!.name}: ${turn.text}`);
    if (turn.status !== "done") return void givenUp.add(stay(item)); // a person interrupted it
    if (stay(await readItem(item.id)) !== stay(item)) return; // a person moved it

    if (!(next in COLUMNS)) await session.markReady(); // for a merge queue to land
    const option = board.field.options.find(({ name }) => same(name, next))!.id;
    await spwn.github.graphql(MOVE, { project: board.id, item: item.id, field: board.field.id, option });
  }

  async function readItem(id: string): Promise<Item | null> {
    return (await spwn.github.graphql(ONE_ITEM, { id })).node;
  }

  async function readBoard(): Promise<Board> {
    const owner = inputs.owner ?? inputs.repo.split("/")[0];
    const items: Item[] = [];
    for (let after = null; ; ) {
      const page: any = (await spwn.github.graphql(BOARD, { owner, board: inputs.board, after })).repositoryOwner?.projectV2;
      if (!page?.field?.options) throw new Error(`${owner} has no project ${inputs.board} with a Status field that this token can see`);
      const missing = Object.values(COLUMNS).find(({ next }) => !page.field.options.some((option: any) => same(option.name, next)));
      if (missing) throw new Error(`The board has no column "${missing.next}": add it, or change COLUMNS in this workflow`);
      items.push(...page.items.nodes);
      if (!page.items.pageInfo.hasNextPage) return { ...page, items };
      after = page.items.pageInfo.endCursor;
    }
  }
}
