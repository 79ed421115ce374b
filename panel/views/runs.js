// A project's runs, newest first.
import { h, show, showEach } from "../dom.js";
import { cost, pill, took, when } from "../format.js";
import { button, choice, empty, heading } from "../widgets.js";

const PAGE = 50;
const FILTERS = { All: "", Active: "running,stopping,restarting,parked", Failed: "failed,stuck,interrupted", Finished: "finished" };

export function runsView(page) {
  const workflow = page.query.get("workflow"), rows = h("tbody"), foot = h(".foot");
  const table = h("table.rows.runs", { hidden: true }, h("thead", h("tr", ["Run", "Status", "Started", "Took", "Cost"].map((name) => h("th", name)))), rows);
  let status = "", limit = PAGE;

  const refresh = page.watch(["runs"], async () => {
    const runs = await page.api.get("/runs", { workflow, status, limit: limit + 1, brief: true });
    table.hidden = !runs.length;
    showEach(rows, runs.slice(0, limit), ({ ref }) => ref, (run) => row(page, run));
    show(foot, [runs.length > limit, !runs.length, status], ([hasMore, isEmpty]) => [
      hasMore && button("Show older runs", () => ((limit += PAGE), refresh())),
      isEmpty && (status ? empty("runs", "No such runs", "Choose All to see the others.")
        : empty("runs", "No runs yet", "Run a workflow, and it shows here as it goes.", h("a.button", { href: page.link("workflows") }, "Go to workflows"))),
    ]);
  });
  const about = workflow ? ["Of ", h("strong", workflow), ". ", h("a", { href: page.link("runs") }, "Show every workflow's")] : "Newest first";
  return [heading("Runs", about, choice("Status", FILTERS, (chosen) => ((status = chosen), (limit = PAGE), refresh()))), table, foot];
}

function row(page, run) {
  const note = run.waitingFor ? `Waiting for ${run.waitingFor}` : run.error ?? (run.parent && `Called by ${run.parent}`);
  return h("tr",
    h("td.subject", h("a.whole", { href: page.link("runs", run.ref) }, h("strong", run.workflow), h("span.id", run.id)), note && h("small", note)),
    h("td", pill(run.status)), h("td.minor", when(run.startedAt)), h("td.minor", took(run)), h("td.minor", cost(run.usage)));
}
