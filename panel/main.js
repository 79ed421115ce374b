// From the address to a view: #/PROJECT/SECTION, and then a run's reference or a session's id.
import { apiOf, pathOf, request } from "./api.js";
import { fill, h } from "./dom.js";
import { drawFrame, main, mountFrame, SECTIONS } from "./frame.js";
import { watch } from "./live.js";
import { inboxView } from "./views/inbox.js";
import { landingView } from "./views/landing.js";
import { runView } from "./views/run.js";
import { runsView } from "./views/runs.js";
import { sessionView } from "./views/session.js";
import { sessionsView } from "./views/sessions.js";
import { spendingView } from "./views/spending.js";
import { workflowsView } from "./views/workflows.js";
import { empty, ignoreRepeatedGestures } from "./widgets.js";

const LISTS = { workflows: workflowsView, runs: runsView, sessions: sessionsView, inbox: inboxView, landing: landingView, spending: spendingView };
const DETAILS = { runs: runView, sessions: sessionView };

let projects = null, leaving = new AbortController();

function place() {
  const [path, query] = location.hash.slice(2).split("?");
  const [id, section, ...rest] = path.split("/");
  const project = projects.find((each) => each.id === id) ?? projects[0];
  return { project, isGone: /^[0-9a-f]{12}$/.test(id) && id !== project?.id, section: Object.hasOwn(SECTIONS, section) ? section : "workflows", rest: rest.join("/"), query: new URLSearchParams(query) };
}

function navigate() {
  const { project, isGone, section, rest, query } = place();
  for (const open of document.querySelectorAll("dialog")) open.close();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  drawFrame(projects, project, section);
  if (!project) return fill(main, empty("workflows", "No projects yet", ["In a git repository, run ", h("code", "spwn serve"), " or ", h("code", "spwn allow"), "."]));
  if (isGone) return fill(main, empty("workflows", "That project is gone", "Its folder has been moved or removed.", h("a.button", { href: `#/${project.id}/workflows` }, `Go to ${project.name}`)));

  const problem = h("p.problem", { role: "alert" });
  let unloaded = 0;
  function onError(error) {
    main.ariaBusy = "false";
    if (error.code !== "not-found") return fill(problem, error.message);
    fill(main, empty(section, "Not found", error.message, h("a.button", { href: `#/${project.id}/${section}` }, `See all ${section}`)));
  }
  const page = {
    project,
    query,
    api: apiOf(project.id, signal),
    link: (section, name = "") => `#/${project.id}/${section}${name && `/${pathOf(name)}`}`,
    /** Keeps a filter or a tab in the address, so that it is still there after Back or a reload. */
    remember(values) {
      for (const [name, value] of Object.entries(values)) value ? query.set(name, value) : query.delete(name);
      history.replaceState(null, "", `${location.hash.split("?")[0] || page.link(section)}${query.size ? `?${query}` : ""}`);
    },
    signal,
    watchAside: (topics, load) => watch(topics, load, { signal, onError, restMs: 500 }),
    /** The view is busy until each of these has loaded once. */
    watch(topics, load, options) {
      let isFirst = ++unloaded;
      return watch(topics, async () => {
        await load();
        fill(problem);
        if (isFirst && !--unloaded) main.ariaBusy = "false";
        isFirst = false;
      }, { ...options, signal, onError });
    },
  };
  main.ariaBusy = "true";
  const detail = rest && DETAILS[section];
  main.className = detail ? "detail" : "";
  main.replaceChildren(problem, ...(detail ? detail(page, new URLSearchParams(`name=${rest}`).get("name")) : LISTS[section](page)));
  main.focus({ preventScroll: true });
  main.scrollTop = 0;
}

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.matches(".search") && !event.target.value) main.focus({ preventScroll: true });
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea, select, dialog")) return;
  const section = Object.keys(SECTIONS)[event.key - 1], search = event.key === "/" && main.querySelector(".search");
  if (section && projects?.length) location.hash = `/${place().project.id}/${section}`;
  if (search) event.preventDefault(), search.focus();
});
addEventListener("hashchange", () => projects && navigate());

history.replaceState(null, "", `/${location.hash}`); // the token has been traded for a cookie
mountFrame();
ignoreRepeatedGestures();
watch(["projects", "inbox", "runs"], async () => {
  const hadNone = !projects?.length;
  projects = await request("GET", "/projects");
  if (hadNone || place().isGone) navigate();
  else drawFrame(projects, place().project, place().section);
});
