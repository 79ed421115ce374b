// A project's runs, newest first, under their dates. The filters are part of the address, so Back keeps them.
import { h, show, showEach } from "../dom.js";
import { cost, dayOf, pill, timeOf, took } from "../format.js";
import { button, choice, empty, heading, searchBox, table } from "../widgets.js";

const PAGE = 50;
const COLUMNS = ["Run", "Status", "Started", "Took", "Cost"];
export const ACTIVE = "running,stopping,restarting,parked";
const FILTERS = { All: "", Active: ACTIVE, Failed: "failed,stuck,interrupted", Finished: "finished" };

export function runsView(page) {
  const workflow = page.query.get("workflow"), rows = h("tbody"), foot = h(".foot"), list = table("runs", COLUMNS, rows);
  const narrow = (filters) => (page.remember({ ...filters, limit: "" }), refresh());

  const refresh = page.watch(["runs"], async () => {
    const { status, search, day, limit: asked } = Object.fromEntries(page.query), limit = Number(asked) || PAGE;
    const runs = await page.api.get("/runs", { workflow, status, search, ...boundsOf(day), limit: limit + 1, brief: true });
    const byDay = [...Map.groupBy(runs.slice(0, limit), (run) => dayOf(run.startedAt))].flatMap(([day, runs]) => [{ ref: `${day} ${runs[0].ref}`, day }, ...runs]);
    list.hidden = !runs.length;
    showEach(rows, byDay, ({ ref }) => ref, (each) => (each.day ? h("tr.day", h("th", { colspan: COLUMNS.length }, each.day)) : row(page, each)));
    show(foot, [runs.length > limit && limit, !runs.length, !!(status || search || day)], ([hasMore, isEmpty, isFiltered]) => [
      hasMore && button("Show older runs", () => (page.remember({ limit: limit + PAGE }), refresh())),
      isEmpty && (isFiltered ? empty("runs", "No run matches", "The search looks in a run's workflow, id, inputs and error.")
        : empty("runs", "No runs yet", "Run a workflow, and it shows here as it goes.", h("a.button", { href: page.link("workflows") }, "Go to workflows"))),
    ]);
  });
  const about = workflow ? ["Of ", h("strong", workflow), ". ", h("a", { href: page.link("runs") }, "Show every workflow's")] : "Newest first";
  const filters = [
    searchBox("Search runs", page.query.get("search"), (search) => narrow({ search })),
    h("input", { type: "date", "aria-label": "Started on", value: page.query.get("day"), onchange: ({ target }) => narrow({ day: target.value }) }),
    choice("Status", FILTERS, page.query.get("status"), (status) => narrow({ status })),
  ];
  return [heading("Runs", about, ...filters), list, foot];
}

/** Gives the start and the end of a day in the browser's time zone. A year that is half typed is before 1970. */
function boundsOf(day) {
  const start = new Date(`${day}T00:00`);
  return start > 0 ? { since: +start, until: start.setDate(start.getDate() + 1) } : {};
}

function row(page, run) {
  const note = run.waitingFor ? `Waiting for ${run.waitingFor}` : run.error ?? (run.parent && `Called by ${run.parent}`);
  return h("tr",
    h("td.subject", h("a.whole", { href: page.link("runs", run.ref) }, h("strong", run.workflow), h("span.id", run.id)), note && h("small", note)),
    h("td", pill(run.status)), h("td.minor", timeOf(run.startedAt)), h("td.minor", took(run)), h("td.minor", cost(run.usage)));
}
