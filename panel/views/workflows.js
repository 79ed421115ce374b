// A project's workflows, a card for each.
import { pathOf } from "../api.js";
import { h, show, showEach } from "../dom.js";
import { count, pill, when } from "../format.js";
import { icon } from "../icons.js";
import { button, check, clipped, empty, heading, includes, searchBox, showFailure, toast } from "../widgets.js";
import { eventDialog } from "./event-dialog.js";
import { ACTIVE } from "./runs.js";
import { allowDialog, autostartDialog, newDialog, permissionsOf, runDialog, stopAllDialog, turnOffDialog } from "./workflow-dialogs.js";

const SEARCH_FROM = 10;

export function workflowsView(page) {
  const cards = h(".cards"), notice = h("div"), strays = h("div"), nothing = h("div"), switcher = h("span");
  const search = searchBox("Search workflows", page.query.get("search"), (text) => (page.remember({ search: text }), draw()));
  const create = (kind) => button("New workflow", () => newDialog(page), { kind, icon: "plus" });
  let workflows = [];

  function draw() {
    search.hidden = workflows.length < SEARCH_FROM && !search.value;
    const found = workflows.filter(({ name, meta }) => includes([name, meta?.name, meta?.description], search.value));
    showEach(cards, found, ({ name }) => name, (workflow) => card(page, workflow));
    show(nothing, [found.length > 0, workflows.length > 0], ([isFound, hasAny]) => !isFound && (hasAny
      ? empty("workflows", "No workflow matches", "Try fewer letters.")
      : empty("workflows", "No workflows yet", ["Start from a starter or an example, or save a ", h("code", ".ts"), " file in ", h("code", ".spwn/workflows/"), "."])));
  }

  search.hidden = true;
  page.watch(["workflows", "runs"], async () => {
    const [{ allowed }, listed, autostarted] = await Promise.all(["/project", "/workflows", "/autostart"].map((path) => page.api.get(path)));
    workflows = listed;
    show(strays, autostarted.filter((name) => !listed.some((each) => each.name === name)), (names) => names.map((name) => strayAutostart(page, name)));
    show(switcher, allowed, () => allowed && button("Turn off", () => turnOffDialog(page)));
    show(notice, allowed, () => !allowed && h(".notice", icon("shield"),
      h("div", h("strong", "This project's workflows are not allowed yet"), h("p", "They are code from the repository, and run with your permissions. Nothing runs until you allow it.")),
      button("Allow workflows…", () => allowDialog(page, workflows), { kind: "primary" })));
    draw();
  });
  return [heading("Workflows", page.project.dir, search, switcher, create("primary")), notice, strays, cards, nothing];
}

function card(page, workflow) {
  const { name, meta, error, lastRun, liveRuns, allowed } = workflow;
  const runs = (filters) => `${page.link("runs")}?${new URLSearchParams({ workflow: name, ...filters })}`;
  const isLatestLive = lastRun && !lastRun.endedAt, hasEvents = Object.keys(meta?.events ?? {}).length > 0;
  const why = error ? "It does not load" : !allowed && "Allow this project's workflows first";
  return h(`article.card.workflow.${error ? "broken" : ""}`, { "aria-label": name },
    h("header",
      h("h2", h("a", { href: runs() }, meta?.name ?? name)),
      liveRuns > (isLatestLive ? 1 : 0) ? h("a.last", { href: runs({ status: ACTIVE }) }, pill("running", count(liveRuns, "live run")))
        : lastRun && h("a.last", { href: page.link("runs", lastRun.ref) }, pill(lastRun.status))),
    h("p.file", workflow.file.split("/").at(-1), lastRun && [" · ", lastRun.endedAt ? "ran " : "started ", when(lastRun.endedAt ?? lastRun.startedAt)]),
    error ? h("pre.failure", clipped(error)) : h("p.about.clamped", { title: meta.description }, meta.description ?? h("span.muted", "No description.")),
    meta && h(".chips", traits(workflow)),
    meta && h(`p.permissions.${workflow.permissions ? "" : "wide"}`, icon("shield"), permissionsOf(workflow)),
    h("footer",
      autostartBox(page, workflow, !workflow.autostart && !!why),
      h(".actions",
        liveRuns === 1 && button("Stop", () => page.api.post(`/runs/${pathOf(isLatestLive ? lastRun.ref : name)}/stop`), { icon: "stop" }),
        liveRuns > 1 && button("Stop all", () => stopAllDialog(page, workflow), { icon: "stop" }),
        hasEvents && button("Send event", () => eventDialog(page, workflow), { icon: "send", disabled: !!why, title: why }),
        (!isLatestLive || meta?.events) && button("Run", () => runDialog(page, workflow), { icon: "play", disabled: !!why, title: why }))));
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

const switchOff = (page, workflow) => page.api.put("/autostart", { workflow, on: false });

/** The box shows only what the server has said, so a click does not tick it. */
function autostartBox(page, workflow, isDisabled) {
  function onclick(event) {
    event.preventDefault();
    const off = () => switchOff(page, workflow.name).then(() => toast(`${workflow.name} no longer starts with spwn. Any run of it goes on.`));
    (workflow.autostart ? off() : autostartDialog(page, workflow)).catch(showFailure);
  }
  return check("Start with spwn", { checked: workflow.autostart, disabled: isDisabled, onclick });
}

function strayAutostart(page, name) {
  return h(".notice", icon("clock"),
    h("div", h("strong", `${name} is set to start with spwn, but has no file here`), h("p", "It may have been renamed or removed, or be on another branch.")),
    button("Clear", () => switchOff(page, name), { "aria-label": `Clear the autostart of ${name}` }));
}
