// A project's workflows, a card for each.
import { pathOf } from "../api.js";
import { h, show, showEach } from "../dom.js";
import { pill, when } from "../format.js";
import { icon } from "../icons.js";
import { button, check, clipped, empty, heading, searchBox, toast } from "../widgets.js";
import { allowDialog, newDialog, permissionsOf, runDialog, turnOffDialog } from "./workflow-dialogs.js";

const SEARCH_FROM = 10;

export function workflowsView(page) {
  const cards = h(".cards"), notice = h("div"), nothing = h("div"), switcher = h("span");
  const search = searchBox("Search workflows", () => draw());
  const create = (kind) => button("New workflow", () => newDialog(page), { kind, icon: "plus" });
  let workflows = [];

  function draw() {
    const wanted = search.value.toLowerCase();
    search.hidden = workflows.length < SEARCH_FROM && !wanted;
    const found = workflows.filter(({ name, meta }) => `${name} ${meta?.description}`.toLowerCase().includes(wanted));
    showEach(cards, found, ({ name }) => name, (workflow) => card(page, workflow));
    show(nothing, [found.length > 0, workflows.length > 0], ([isFound, hasAny]) => !isFound && (hasAny
      ? empty("workflows", "No workflow matches", "Try fewer letters.")
      : empty("workflows", "No workflows yet", ["Start from a starter or an example, or save a ", h("code", ".ts"), " file in ", h("code", ".spwn/workflows/"), "."])));
  }

  search.hidden = true;
  page.watch(["workflows", "runs"], async () => {
    const [{ allowed }, listed] = await Promise.all([page.api.get("/project"), page.api.get("/workflows")]);
    workflows = listed;
    show(switcher, allowed, () => allowed && button("Turn off", () => turnOffDialog(page)));
    show(notice, allowed, () => !allowed && h(".notice", icon("shield"),
      h("div", h("strong", "This project's workflows are not allowed yet"), h("p", "They are code from the repository, and run with your permissions. Nothing runs until you allow it.")),
      button("Allow workflows…", () => allowDialog(page, workflows), { kind: "primary" })));
    draw();
  });
  return [heading("Workflows", page.project.dir, search, switcher, create("primary")), notice, cards, nothing];
}

function card(page, workflow) {
  const { name, meta, error, lastRun, allowed } = workflow;
  const canStop = lastRun && !lastRun.endedAt, canRun = !canStop || meta?.events;
  const why = error ? "It does not load" : !allowed && "Allow this project's workflows first";
  return h(`article.card.workflow.${error ? "broken" : ""}`, { "aria-label": name },
    h("header",
      h("h2", h("a", { href: `${page.link("runs")}?${new URLSearchParams({ workflow: name })}` }, meta?.name ?? name)),
      lastRun && h("a.last", { href: page.link("runs", lastRun.ref) }, pill(lastRun.status))),
    h("p.file", workflow.file.split("/").at(-1), lastRun && [" · ", lastRun.endedAt ? "ran " : "started ", when(lastRun.endedAt ?? lastRun.startedAt)]),
    error ? h("pre.failure", clipped(error)) : h("p.about.clamped", { title: meta.description }, meta.description ?? h("span.muted", "No description.")),
    meta && h(".chips", traits(workflow)),
    meta && h(`p.permissions.${workflow.permissions ? "" : "wide"}`, icon("shield"), permissionsOf(workflow)),
    h("footer",
      check("Start with spwn", { checked: workflow.autostart, disabled: !workflow.autostart && !!why, onchange: ({ target }) => setAutostart(page, name, target) }),
      h(".actions",
        canStop && button(meta?.events ? "Stop latest" : "Stop", () => page.api.post(`/runs/${pathOf(lastRun.ref)}/stop`), { icon: "stop" }),
        canRun && button("Run", () => runDialog(page, workflow), { icon: "play", disabled: !!why, title: why }))));
}

function traits({ meta, file, nextRunAt }) {
  const { schedule, keepAlive, events, budget } = meta;
  return [
    schedule && h("span.chip", icon("clock"), h("code", schedule.cron), schedule.timezone, nextRunAt ? [" · next ", when(nextRunAt)] : " · off"),
    keepAlive && h("span.chip", icon("resume"), "keep-alive"),
    events && h("span.chip", Object.keys(events).length ? `on ${Object.keys(events).join(", ")}` : "durable"),
    file.startsWith("/") && h("span.chip", { title: file }, "global"),
    meta.expose && h("span.chip", "exposed to ATP"),
    budget && h("span.chip", `${budget.usd == null ? `${budget.tokens.toLocaleString()} tokens` : `$${budget.usd}`} a ${budget.per ?? "run"}`),
  ];
}

function setAutostart(page, workflow, box) {
  page.api.put("/autostart", { workflow, on: box.checked }).catch((error) => {
    box.checked = !box.checked;
    toast(error.message, "bad");
  });
}
