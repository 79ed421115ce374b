// A run's log. It holds what the server does, the last 2,000 lines, and lays out only the last few hundred of those.
import { fill, followingEnd, h } from "../dom.js";
import { clipped, searchBox } from "../widgets.js";

const KEPT = 2001; // with the line that says how many were cut
const PAGE = 300;
const LEVELS = { "All levels": "", "Info and above": "debug hook", "Warnings and errors": "debug hook info", Errors: "debug hook info warn" };
const SESSION = /(?<=\b[Ss]ession )([0-9a-f]{8})\b/;
const clock = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

export function logPane(page) {
  const rows = h(".lines"), above = h(".above"), pane = h(".pane.log", { role: "log", "aria-label": "Log", "aria-live": "off", tabindex: 0 }, above, rows);
  const search = searchBox("Search the log", () => redraw(PAGE));
  const level = h("select", { "aria-label": "Level", onchange: () => redraw(PAGE) }, Object.entries(LEVELS).map(([name, value]) => h("option", { value }, name)));
  let lines = [], most = PAGE;

  const isWanted = (line) => !level.value.includes(line.level) && (!search.value || line.msg.toLowerCase().includes(search.value.toLowerCase()));
  const linked = (text) => text.split(SESSION).map((part, place) => (place % 2 ? h("a", { href: page.link("sessions", part) }, part) : part));
  const row = ({ at, level, msg }) =>
    h(`.line.${level}`, h("time", { title: new Date(at).toString() }, clock.format(at)), h("span.level", level !== "info" && level), h("span.text", clipped(msg, linked, 2000)));

  function drawAbove() {
    const unseen = lines.filter(isWanted).length - rows.childElementCount;
    const none = lines.length >= KEPT ? "No line matches, of the last 2,000 that are kept." : lines.length ? "No line matches." : "Nothing has been logged yet.";
    fill(above, unseen > 0 ? h("button.link", { onclick: showAll }, `Show ${unseen.toLocaleString()} earlier lines`) : !rows.childElementCount && h("p.muted", none));
  }

  function redraw(count) {
    most = count;
    fill(rows, lines.filter(isWanted).slice(-most).map(row));
    drawAbove();
    pane.scrollTop = pane.scrollHeight;
  }

  function showAll() {
    const fromEnd = pane.scrollHeight - pane.scrollTop;
    redraw(KEPT);
    pane.scrollTop = pane.scrollHeight - fromEnd;
  }

  function add(news) {
    lines = [...lines, ...news].slice(-KEPT);
    followingEnd(pane, () => {
      rows.append(...news.filter(isWanted).slice(-most).map(row));
      for (let extra = rows.childElementCount - most; extra > 0; extra--) rows.firstChild.remove();
      drawAbove();
    });
  }
  return { pane, add, tools: h(".tools", search, level) };
}
