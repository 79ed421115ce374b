// One run: its log and its timeline, with how it stands beside them.
import { pathOf } from "../api.js";
import { fill, followingEnd, h, show } from "../dom.js";
import { cost, dollars, pill, tokens, took, when } from "../format.js";
import { button, choice, clipped, facts } from "../widgets.js";
import { logPane } from "./log.js";
import { timeline } from "./timeline.js";

const RESUMABLE = ["failed", "stopped", "interrupted", "stuck"];

export function runView(page, ref) {
  const path = `/runs/${pathOf(ref)}`, topics = [], logTopics = [];
  const head = h("header.heading"), side = h("aside.side"), waiting = h("p.waiting"), chart = h(".pane", { hidden: true });
  const log = logPane(page);
  let run, count = 0;

  const drawChart = () => chart.hidden || show(chart, [run.timeline, run.final || Math.floor(Date.now() / 1000)], ([entries]) => timeline(page, entries, run));
  const growing = setInterval(() => run && drawChart(), 1000);
  page.signal.addEventListener("abort", () => clearInterval(growing));
  const tabs = choice("View", { Log: false, Timeline: true }, (isChart) => {
    chart.hidden = !isChart;
    followingEnd(log.pane, () => (log.pane.hidden = log.tools.hidden = isChart));
    if (run && isChart) drawChart(), refreshRun();
  });

  const refreshRun = page.watch(topics, async () => {
    run = await page.api.get(`${path}/timeline`);
    if (!topics.length) {
      topics.push(`run:${run.number}`);
      logTopics.push(`log:${run.number}`);
      queueMicrotask(() => [refreshRun, refreshLog].forEach((refresh) => refresh())); // for what came before they were known
    }
    const { timeline, steps, ...standing } = run;
    show(head, [run.status, run.final], () => title(page, run, path));
    show(side, standing, () => sidebar(page, run));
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

function title(page, run, path) {
  return [
    h("div",
      h("p.crumbs", h("a", { href: page.link("runs") }, "Runs"), " / ", h("a", { href: `${page.link("runs")}?${new URLSearchParams({ workflow: run.workflow })}` }, run.workflow)),
      h("h1", run.workflow, h("span.id", run.id), pill(run.status))),
    h(".actions",
      (!run.final || run.status === "stuck") && button("Stop", () => page.api.post(`${path}/stop`), { icon: "stop" }),
      RESUMABLE.includes(run.status) && !run.parent && button("Resume", () => page.api.post(`${path}/resume`), { kind: "primary", icon: "resume", title: "On the current code, without doing finished steps again" })),
  ];
}

function sidebar(page, run) {
  const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const part = (name, ...body) => h("section.card", h("h2", name), body);
  return [
    run.error && part(run.final ? "Error" : "Last error", h("pre.failure", clipped(run.error))),
    run.result !== null && part("Result", h("pre", clipped(asText(run.result)))),
    part("Run", facts([["Started", when(run.startedAt)], [run.final ? "Took" : "Going for", took(run)], ["Restarts", run.restarts || null], ["Cost", cost(run.usage) || "None reported"]]), run.budget && budget(run.budget)),
    Object.keys(run.inputs).length > 0 && part("Inputs", facts(Object.entries(run.inputs).map(([name, value]) => [name, h("code", clipped(asText(value), String, 300))]))),
    run.ancestors.length > 0 && part("Called by", related(run.ancestors)),
    run.children.length > 0 && part("Children", related(run.children)),
    run.sessions.length > 0 && part("Sessions", h("ul.links", run.sessions.map((session) => h("li", h("a", { href: page.link("sessions", session.id) }, session.title), pill(session.status))))),
  ];
}

const related = (runs) => h("ul.links", runs.map(({ project, ref, status }) => h("li", h("a", { href: `#/${project}/runs/${pathOf(ref)}` }, ref), pill(status))));

function budget({ usd, tokens: most, per, spent }) {
  const bar = (value, max, words) => h("label.budget", h("span", words, ` a ${per}`), h("meter", { value, max: max || 1, low: max * 0.7, high: max * 0.9, optimum: 0 }));
  const used = (spent.tokens ?? 0) + spent.estimate;
  return [
    usd != null && bar(spent.usd ?? 0, usd, `${dollars(spent.usd ?? 0)} of ${dollars(usd)}`),
    most != null && bar(used, most, `${tokens(used)} of ${tokens(most)} tokens`),
  ];
}
