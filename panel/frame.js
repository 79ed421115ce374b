// What is around every view: the project switcher, the sections, the theme and the state of the connection.
import { fill, h, show } from "./dom.js";
import { icon } from "./icons.js";
import { connection } from "./live.js";
import { button, toasts } from "./widgets.js";

export const SECTIONS = { workflows: "Workflows", runs: "Runs", sessions: "Sessions", inbox: "Inbox", landing: "Landing", spending: "Spending" };
const WARNINGS = {
  lost: "The connection to spwn is lost, so this page may be out of date. Runs go on. To come back, start `spwn serve` and open its link.",
  "signed-out": "`spwn serve` has started again, with a new token. Open the link that it printed.",
};

export const main = h("main", { tabindex: -1 });
const switcher = h(".switcher"), sections = h("nav", { "aria-label": "Sections" }), warning = h(".warning", { role: "alert" });

function switchTheme() {
  const isDark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
}

export function mountFrame() {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
  const brand = h(".brand", h("img", { src: "/panel/icon.svg", alt: "" }), "spwn");
  const theme = button("", switchTheme, { kind: "quiet", icon: "theme", "aria-label": "Switch between light and dark" });
  const keys = h("span.keys", h("kbd", "1"), "–", h("kbd", Object.keys(SECTIONS).length), " go  ", h("kbd", "/"), " search");
  const skip = button("Skip to the content", () => main.focus(), { kind: "skip" });
  document.body.append(skip, h("aside.sidebar", brand, switcher, sections, h("footer", keys, theme)), h(".content", warning, main), toasts);
  connection.addEventListener("state", ({ detail }) => fill(warning, WARNINGS[detail]?.split("`").map((part, place) => (place % 2 ? h("code", part) : part))));
}

export function drawFrame(projects, project, section) {
  const waiting = projects.reduce((sum, each) => sum + each.inbox, 0);
  document.title = `${waiting ? `(${waiting}) ` : ""}${SECTIONS[section]} · spwn`;
  if (!project) return;
  show(switcher, [project.id, projects.map(({ id, name, dir }) => ({ id, name, dir }))], ([chosen, all]) =>
    h("select", { "aria-label": "Project", title: project.dir, onchange: ({ target }) => (location.hash = `/${target.value}/workflows`) },
      all.map(({ id, name, dir }) => h("option", { value: id, selected: id === chosen }, all.filter((each) => each.name === name).length > 1 ? dir : name))));
  show(sections, [project.id, section, { runs: project.liveRuns, inbox: waiting }], ([id, current, counts]) =>
    Object.entries(SECTIONS).map(([name, label]) =>
      h("a", { href: `#/${id}/${name}`, "aria-current": name === current && "page" },
        icon(name), h("span", label), counts[name] > 0 && h(`b.badge.${name}`, counts[name]))));
}
