// What waits for a person, in every project, oldest first.
import { apiOf, pathOf } from "../api.js";
import { h, show, showEach } from "../dom.js";
import { when } from "../format.js";
import { button, clipped, empty, heading } from "../widgets.js";
import { answerForm } from "./answer.js";
import { requestBox } from "./request.js";

const PAGE = 50;
const KINDS = { question: ["Question", "busy"], blocked: ["Agent is waiting", "wary"], stuck: ["Run is stuck", "bad"], post: ["Note", "plain"] };
const LABELS = { allow: "Allow", deny: "Deny", resume: "Resume", stop: "Stop" };

export function inboxView(page) {
  const list = h(".items"), foot = h(".foot");
  let limit = PAGE, shown = [];
  const refresh = page.watch(["inbox"], async () => {
    const projects = await page.api.get("/projects"), waiting = projects.filter(({ inbox }) => inbox);
    // A child's item is listed in its caller's project too, and is shown here once, under its own.
    const itemsOf = async ({ id, name }) =>
      (await apiOf(id).get("/inbox", { limit })).filter(({ project }) => (project || projects[0].id) === id).map((item) => ({ ...item, projectName: projects.length > 1 && !!item.project && name }));
    const items = (await Promise.all(waiting.map(itemsOf))).flat().sort((a, b) => a.cursor - b.cursor).slice(0, limit);
    const blocked = await Promise.all(items.map((item) => item.kind === "blocked" && !shown.includes(item.id) && blockedSession(item)));
    showEach(list, items, ({ id }) => id, (item) => card(item, blocked[items.indexOf(item)]));
    // What slides under the pointer must not take a click that was meant for what was there.
    if (shown.some((id, place) => items[place]?.id !== id)) list.animate({ pointerEvents: ["none", "none"], opacity: [0.5, 1] }, 500);
    shown = items.map(({ id }) => id);
    show(foot, [waiting.reduce((sum, { inbox }) => sum + inbox, 0) > limit, !items.length], ([hasMore, isEmpty]) => [
      hasMore && button("Show more", () => ((limit += PAGE), refresh())),
      isEmpty && empty("inbox", "Nothing waits for you", "Questions from workflows, and agents that need permission, come here. The tab's title counts them."),
    ]);
  });
  return [heading("Inbox", "What waits for you, in every project"), list, foot];
}

/** The item's own text lacks an edit's diff and a question's form. The session may have been deleted meanwhile. */
const blockedSession = ({ project, session }) => apiOf(project).get(`/sessions/${session}/status`).catch(() => null);

function card(item, session) {
  const [kind, tone] = item.kind === "post" && item.session ? ["Session needs you", "wary"] : KINDS[item.kind], isOwn = item.kind !== "question";
  const reply = (answer) => apiOf(item.project).post(`/inbox/${item.id}/reply`, { answer });
  const options = item.options.map((value) => ({ value, label: (isOwn && LABELS[value]) || value, kind: isOwn && ["allow", "resume"].includes(value) ? "primary" : "" }));
  return h("article.card.item",
    h("header", h(`span.pill.${tone}`, kind), item.projectName && h("span.chip", item.projectName),
      item.run && h("a", { href: `#/${item.project}/runs/${pathOf(item.run)}` }, item.run),
      item.session && h("a", { href: `#/${item.project}/sessions/${item.session}` }, "Open the session"),
      h("span.muted", when(item.at), item.deadline && [" · expires ", when(item.deadline)])),
    h("p.text", clipped(session?.request ? session.title : item.text)),
    session?.request ? requestBox(session.request, reply)
      : item.kind === "post" ? h(".actions", button("Dismiss", () => reply("")))
      : answerForm({ options, schema: item.schema, takesText: item.kind === "blocked" && item.options[0] !== "allow" }, reply));
}
