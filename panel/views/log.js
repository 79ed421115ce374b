// A run's log. It holds what the server does, the last 2,000 lines, and lays out only the last few hundred of those.
import { fill, followingEnd, h } from "../dom.js";
import { clipped, includes, searchBox } from "../widgets.js";

const KEPT = 2001; // with the line that says how many were cut
const PAGE = 300;
const CONTEXT = 2; // lines before and after each that a search finds
const LEVELS = { "All levels": "", "Info and above": "debug hook", "Warnings and errors": "debug hook info", Errors: "debug hook info warn" };
const SESSION = /(?<=\b[Ss]ession )([0-9a-f]{8})\b/;
const clock = new Intl.DateTimeFormat(undefined, { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });

export function logPane(page) {
  const rows = h(".lines"), above = h(".above"), pane = h(".pane.log", { role: "log", "aria-label": "Log", "aria-live": "off", tabindex: 0 }, above, rows);
  const search = searchBox("Search the log", "", () => redraw(PAGE));
  const level = h("select", { "aria-label": "Level", onchange: () => redraw(PAGE) }, Object.entries(LEVELS).map(([name, value]) => h("option", { value }, name)));
  let lines = [], most = PAGE;

  const isWanted = (line) => !level.value.includes(line.level);
  const linked = (text) => text.split(SESSION).map((part, place) => (place % 2 ? h("a", { href: page.link("sessions", part) }, part) : part));
  const row = ({ at, level, msg, marks = "" }) =>
    h(`.line.${level}.${marks}`, h("time", { title: new Date(at).toString() }, clock.format(at)), h("span.level", level !== "info" && level), h("span.text", clipped(msg, linked, 2000)));

  /** Gives the lines of the chosen levels or, in a search, each hit with those around it. */
  function selected() {
    const wanted = lines.filter(isWanted);
    if (!search.value.trim()) return wanted;
    const isHit = wanted.map(({ msg }) => includes([msg], search.value));
    const isShown = isHit.map((_, place) => isHit.slice(Math.max(place - CONTEXT, 0), place + CONTEXT + 1).includes(true));
    const marksOf = (place) => `${isHit[place] ? "hit" : "context"}${isShown[place - 1] === false ? ".after-gap" : ""}`;
    return wanted.map((line, place) => ({ ...line, marks: marksOf(place) })).filter((_, place) => isShown[place]);
  }

  function drawAbove() {
    const unseen = selected().length - rows.childElementCount;
    const none = lines.length >= KEPT ? "No line matches, of the last 2,000 that are kept." : lines.length ? "No line matches." : "Nothing has been logged yet.";
    fill(above, unseen > 0 ? h("button.link", { onclick: showAll }, `Show ${unseen.toLocaleString()} earlier lines`) : !rows.childElementCount && h("p.muted", none));
  }

  function redraw(count) {
    most = count;
    fill(rows, selected().slice(-most).map(row));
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
      if (!search.value.trim()) rows.append(...news.filter(isWanted).slice(-most).map(row));
      else if (news.length) fill(rows, selected().slice(-most).map(row));
      for (let extra = rows.childElementCount - most; extra > 0; extra--) rows.firstChild.remove();
      drawAbove();
    });
  }
  return { pane, add, tools: h(".tools", search, level) };
}
