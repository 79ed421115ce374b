// One run: its log and its timeline, with how it stands beside them.
import { pathOf } from "../api.js";
import { fill, followingEnd, h, show } from "../dom.js";
import { cost, pill, sessionPill, took, when } from "../format.js";
import { button, choice, clipped, facts, sessionLink } from "../widgets.js";
import { budgetMeters } from "./budget.js";
import { eventDialog } from "./event-dialog.js";
import { logPane } from "./log.js";
import { canResume, resume, timeline } from "./timeline.js";

export function runView(page, ref) {
  const path = `/runs/${pathOf(ref)}`, topics = [], logTopics = [];
  const head = h("header.heading"), side = h("aside.side"), waiting = h("p.waiting"), chart = h(".pane", { hidden: true });
  const log = logPane(page);
  let run, count = 0;

  const drawChart = () => chart.hidden || show(chart, [run.timeline, run.status, run.final || Math.floor(Date.now() / 1000)], ([entries]) => timeline(page, entries, run));
  const growing = setInterval(() => run && drawChart(), 1000);
  page.signal.addEventListener("abort", () => clearInterval(growing));
  const tabs = choice("View", { Log: "", Timeline: "timeline" }, page.query.get("tab"), (tab) => {
    page.remember({ tab });
    showTab(tab);
    if (run && tab) drawChart(), refreshRun();
  });
  function showTab(tab) {
    chart.hidden = !tab;
    followingEnd(log.pane, () => (log.pane.hidden = log.tools.hidden = !!tab));
  }
  showTab(page.query.get("tab"));

  const refreshRun = page.watch(topics, async () => {
    run = await page.api.get(`${path}/timeline`);
    if (!topics.length) {
      topics.push(`run:${run.number}`);
      logTopics.push(`log:${run.number}`);
      queueMicrotask(() => [refreshRun, refreshLog].forEach((refresh) => refresh())); // for what came before they were known
    }
    const { timeline, steps, ...standing } = { ...run, failedStep: failedStepOf(run) };
    show(head, [run.status, run.final], () => title(page, run, path));
    show(side, standing, () => sidebar(page, standing));
    drawChart();
  });
  const refreshLog = page.watch(logTopics, async () => {
    const news = await page.api.get(`${path}/log`, { after: count });
    count = news.count;
    log.add(news.lines);
    if (!chart.hidden) refreshRun(); // a step that has begun is not stored, so its calls are the only sign of it
    fill(waiting, news.waitingFor && ["Waiting for ", news.waitingFor.startsWith("an answer") ? h("a", { href: page.link("inbox") }, news.waitingFor) : news.waitingFor]);
  });
  return [head, h(".split", h("section.card.work", h(".toolbar", tabs, log.tools), log.pane, chart, waiting), side)];
}

/** Gives the name of the step whose error the run's own repeats. */
const failedStepOf = ({ timeline, error }) => timeline.findLast((entry) => entry.error && error?.includes(entry.error))?.name;

function title(page, run, path) {
  async function sendEvent() {
    const workflow = (await page.api.get("/workflows")).find(({ name }) => name === run.workflow);
    await eventDialog(page, workflow ?? { name: run.workflow }, run.id);
  }
  return [
    h("div",
      h("p.crumbs", h("a", { href: page.link("runs") }, "Runs"), " / ", h("a", { href: `${page.link("runs")}?${new URLSearchParams({ workflow: run.workflow })}` }, run.workflow)),
      h("h1", run.workflow, h("span.id", run.id), pill(run.status))),
    h(".actions",
      !run.final && !run.workflow.startsWith("packet:") && button("Send event", sendEvent, { icon: "send" }),
      (!run.final || run.status === "stuck") && button("Stop", () => page.api.post(`${path}/stop`), { icon: "stop" }),
      canResume(run) && button("Resume", () => resume(page, run), { kind: "primary", icon: "resume", title: "On the current code, without doing finished steps again" })),
  ];
}

function sidebar(page, run) {
  const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const part = (name, ...body) => h("section.card", h("h2", name), body);
  return [
    run.error && part(run.final ? "Error" : "Last error", run.failedStep && h("p", "In the step ", h("code", run.failedStep)), h("pre.failure", clipped(run.error))),
    run.result !== null && part("Result", h("pre", clipped(asText(run.result)))),
    part("Run", facts([["Started", when(run.startedAt)], [run.final ? "Took" : "Going for", took(run)], ["Restarts", run.restarts || null], ["Cost", cost(run.usage) || "None reported"]]), run.budget && budgetMeters(run.budget)),
    Object.keys(run.inputs).length > 0 && part("Inputs", facts(Object.entries(run.inputs).map(([name, value]) => [name, h("code", clipped(asText(value), String, 300))]))),
    run.ancestors.length > 0 && part("Called by", related(run.ancestors)),
    run.children.length > 0 && part("Child runs", related(run.children)),
    run.sessions.length > 0 && part("Sessions", h("ul.links", run.sessions.map((session) => h("li", sessionLink(page, session), sessionPill(session))))),
  ];
}

const related = (runs) => h("ul.links", runs.map(({ project, ref, status }) => h("li", h("a", { href: `#/${project}/runs/${pathOf(ref)}` }, ref), pill(status))));
