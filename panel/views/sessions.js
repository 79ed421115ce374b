// A project's sessions, with those that need a person first.
import { h, show, showEach } from "../dom.js";
import { pill, when } from "../format.js";
import { icon } from "../icons.js";
import { button, dialog, empty, field, heading, searchBox } from "../widgets.js";
import { machinesStrip } from "./machines.js";

const PAGE = 60;
const RANKS = { blockedPermission: 0, blockedQuestion: 0, error: 1, thinking: 2 };

export const madeBy = ({ workflow }) => (workflow ? h("span.chip", icon("workflows"), workflow) : h("span.chip", "by hand"));

export function sessionsView(page) {
  const rows = h("tbody"), foot = h(".foot"), search = searchBox("Search sessions", () => draw());
  const table = h("table.rows.sessions", { hidden: true }, h("thead", h("tr", ["Session", "Status", "Made by", "Agent", "Created"].map((name) => h("th", name)))), rows);
  let sessions = [], limit = PAGE;

  function draw() {
    const wanted = search.value.toLowerCase();
    const found = sessions.filter((each) => [each.title, each.workflow, each.id, each.key].join(" ").toLowerCase().includes(wanted));
    table.hidden = !found.length;
    showEach(rows, found.slice(0, limit), ({ id }) => id, (session) => row(page, session));
    show(foot, [found.length - limit, sessions.length], () => [
      found.length > limit && button(`Show more (${found.length - limit} left)`, () => ((limit += PAGE), draw())),
      !sessions.length && empty("sessions", "No sessions yet", "A session is an agent at work in a worktree of its own. Workflows make them, and so can you."),
      sessions.length > 0 && !found.length && empty("sessions", "No session matches", "Search by title, workflow, key or id."),
    ]);
  }

  page.watch(["sessions"], async () => {
    sessions = (await page.api.get("/sessions")).sort((a, b) => (RANKS[a.status] ?? 3) - (RANKS[b.status] ?? 3) || b.createdAt - a.createdAt);
    draw();
  });
  return [heading("Sessions", "Those that need you come first", search, button("New session", () => newDialog(page), { kind: "primary", icon: "plus" })), machinesStrip(page), table, foot];
}

function row(page, session) {
  const note = session.request?.title ?? [session.branch, session.ready && " · ready to land"];
  return h(`tr.${session.request ? "urgent" : ""}`,
    h("td.subject", h("a.whole", { href: page.link("sessions", session.id) }, h("strong", session.title)), h("small", note)),
    h("td", pill(session.status)), h("td.minor", madeBy(session)), h("td.minor", session.agent), h("td.minor", when(session.createdAt)));
}

function newDialog(page) {
  const prompt = h("textarea", { rows: 5, required: true });
  dialog({
    title: "New session",
    body: field("Prompt", prompt, "Your default agent works on it in a new worktree. Your checkout is not touched."),
    action: "Start",
    async submit() {
      location.hash = page.link("sessions", (await page.api.post("/sessions", { prompt: prompt.value })).session.id);
    },
  });
}
