// A project's sessions, with those that need a person first, and the work that deleted ones have left.
import { dialog } from "../dialog.js";
import { h, show, showEach } from "../dom.js";
import { pill, sessionPill, when } from "../format.js";
import { icon } from "../icons.js";
import { button, choice, empty, field, heading, includes, searchBox, table } from "../widgets.js";
import { defaultsOf } from "./defaults.js";
import { deletedList } from "./deleted.js";
import { machinesStrip } from "./machines.js";
import { madeBy } from "./session-about.js";

const PAGE = 60;
const RANKS = { blockedPermission: 0, blockedQuestion: 0, error: 1, thinking: 2 };
const rankOf = ({ status, cutOff }) => (cutOff ? 1 : (RANKS[status] ?? 3));

export function sessionsView(page) {
  const search = searchBox("Search sessions", page.query.get("search"), (text) => (page.remember({ search: text }), open.draw(), deleted.draw()));
  const open = openList(page, search), deleted = deletedList(page, search);
  function showTab(tab) {
    [open.element.hidden, deleted.element.hidden] = [!!tab, !tab];
    if (tab) deleted.refresh();
  }
  const tabs = choice("Sessions", { Open: "", Deleted: "deleted" }, page.query.get("tab"), (tab) => (page.remember({ tab }), showTab(tab)));
  showTab(page.query.get("tab"));
  const create = button("New session", () => newDialog(page), { kind: "primary", icon: "plus" });
  return [heading("Sessions", "Those that need you come first", search, tabs, create), open.element, deleted.element];
}

function openList(page, search) {
  const rows = h("tbody"), foot = h(".foot"), list = table("sessions", ["Session", "Status", "Work", "Made by", "Agent", "Created"], rows);
  let sessions = [], unlanded = null, limit = PAGE;

  function draw() {
    const found = sessions.filter((each) => includes([each.title, each.workflow, each.id, each.key, each.branch], search.value));
    list.hidden = !found.length;
    showEach(rows, found.slice(0, limit).map((each) => ({ ...each, isAhead: unlanded?.has(each.id) })), ({ id }) => id, (session) => row(page, session));
    show(foot, [found.length - limit, sessions.length], () => [
      found.length > limit && button(`Show more (${found.length - limit} left)`, () => ((limit += PAGE), draw())),
      !sessions.length && empty("sessions", "No sessions yet", "A session is an agent at work in a worktree of its own. Workflows make them, and so can you."),
      sessions.length > 0 && !found.length && empty("sessions", "No session matches", "Search by title, workflow, key, branch or id."),
    ]);
  }

  page.watch(["sessions"], async () => {
    sessions = (await page.api.get("/sessions")).sort((a, b) => rankOf(a) - rankOf(b) || b.createdAt - a.createdAt);
    draw();
  });
  page.watchAside(["sessions"], async () => {
    unlanded = new Set((await page.api.get("/sessions", { ahead: true })).map(({ id }) => id));
    if (sessions.length) draw();
  });
  return { element: h("div", machinesStrip(page), list, foot), draw };
}

/** It goes by the branch, and not by `landed` alone: a landing can be taken back, or followed by more work. */
function workOf({ isAhead, landed, ready }) {
  if (isAhead) return pill(ready ? "ready" : "unlanded");
  return isAhead === false && landed && pill("landed");
}

function row(page, session) {
  const { request, branch, forkedFrom, machine, confined } = session;
  const note = request?.title ?? [branch, forkedFrom && "a fork", machine && machine !== "local" && `on ${machine}`].filter(Boolean).join(" · ");
  return h(`tr.${request ? "urgent" : ""}`,
    h("td.subject", h("a.whole", { href: page.link("sessions", session.id) }, h("strong", session.title)), h("small", note)),
    h("td", sessionPill(session)), h("td", workOf(session)), h("td.minor", madeBy(session)),
    h("td.minor", h("span.agent", session.agent, confined && h("span.good", { role: "img", "aria-label": "confined", title: "Confined" }, icon("shield")))),
    h("td.minor", when(session.createdAt)));
}

async function newDialog(page) {
  const prompt = h("textarea", { rows: 5, required: true });
  dialog({
    title: "New session",
    body: [field("Prompt", prompt, "The agent works on it in a new worktree. Your checkout is not touched."), await defaultsOf(page)],
    action: "Start",
    async submit() {
      location.hash = page.link("sessions", (await page.api.post("/sessions", { prompt: prompt.value })).session.id);
    },
  });
}
