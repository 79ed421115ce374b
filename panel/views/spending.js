// What agents have cost, by day and by workflow, against the budgets.
import { h, show } from "../dom.js";
import { cost, count, dollars, tokens } from "../format.js";
import { choice, heading } from "../widgets.js";
import { budgetMeters } from "./budget.js";

const DAY_MS = 86_400_000;
const UNITS = { usd: dollars, tokens: (number) => `${tokens(number)} tokens` };
const dayName = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", timeZone: "UTC" });

export function spendingView(page) {
  const tools = h("span.actions"), byDay = h("section.card.part"), byWorkflow = h("section.card.part");
  const refresh = page.watch(["spending", "workflows"], async () => {
    const budgets = await page.api.get("/budgets"), { machine } = budgets;
    const asked = (name, fallback) => page.query.get(name) ?? fallback;
    // The machine's budget counts every project, so with one, that is what is shown first.
    const scope = asked("scope", machine ? "all" : "project"), period = asked("period", "month"), days = daysOf(period, budgets.today);
    const [daily, workflows] = await Promise.all(["day", "workflow"].map((by) => page.api.get("/usage", { by, since: days[0], all: scope === "all" })));
    const isOnlyTokens = machine ? machine.usd == null : daily.length > 0 && daily.every(({ usd }) => usd == null);
    const unit = asked("unit", isOnlyTokens ? "tokens" : "usd") === "tokens" ? "tokens" : "usd";
    const pick = (label, name, options, chosen) => choice(label, options, chosen, (value) => (page.remember({ [name]: value }), refresh()));
    // The buttons keep their own state and the focus, so only a change of default draws them again.
    show(tools, [!!machine, isOnlyTokens], () => [
      pick("Projects", "scope", { "This project": "project", "All projects": "all" }, scope),
      pick("Period", "period", { "This month": "month", "30 days": "30" }, period),
      pick("Unit", "unit", { Dollars: "usd", Tokens: "tokens" }, unit),
    ]);
    const applies = scope === "all" && machine?.[unit] != null && (machine.per === "day" || period === "month");
    show(byDay, [days, daily, machine, unit, applies], () => [h("h2", "By day"), totalOf(daily, machine), chart(days, daily, unit, applies && machine, budgets.today)]);
    show(byWorkflow, [workflows, budgets.workflows, unit], () => [h("h2", "By workflow"), ranking(workflows, budgets.workflows, unit)]);
  }, { restMs: 1000 });
  return [heading("Spending", "What agents have cost", tools), byDay, byWorkflow];
}

/** Gives each day of this month, or the last 30. The dates are the server's, so they are reckoned as if in UTC. */
function daysOf(period, today) {
  const from = (start, length) => Array.from({ length }, (_, place) => new Date(start + place * DAY_MS).toISOString().slice(0, 10)), month = today.slice(0, 7);
  return period === "month" ? from(Date.parse(`${month}-01`), 31).filter((day) => day.startsWith(month)) : from(Date.parse(today) - 29 * DAY_MS, 30);
}

const sum = (groups, name) => groups.reduce((total, each) => total + (each[name] ?? 0), 0);

function totalOf(daily, machine) {
  const unpriced = sum(daily, "unpricedTurns");
  return h(".totals",
    h("div", h("b", dollars(sum(daily, "usd"))), h("small", `${UNITS.tokens(sum(daily, "tokens"))} in ${count(sum(daily, "turns"), "turn")}`, unpriced > 0 && `, of which ${unpriced} had no known price`)),
    machine ? h("div", h("small", "This machine's budget, for all projects"), budgetMeters(machine)) : h("small", "This machine has no budget. ", h("code", "[budget]"), " in ", h("code", "config.toml"), " sets one."));
}

/** Against a monthly budget, each day's bar stands on what the days before it have spent. */
function chart(days, daily, unit, budget, today) {
  const amounts = days.map((day) => daily.find(({ group }) => group === day)?.[unit] ?? 0), format = UNITS[unit], adds = budget?.per === "month";
  const before = amounts.map((_, place) => (adds ? amounts.slice(0, place).reduce((a, b) => a + b, 0) : 0));
  const top = Math.max(...amounts.map((amount, place) => amount + before[place]), budget ? budget[unit] : 0);
  const sized = (element, side, amount) => ((element.style[side] = `${(100 * amount) / (top || 1)}%`), element);
  const columns = days.map((day, place) => {
    const said = `${dayName.format(Date.parse(day))}: ${format(amounts[place])}${adds ? `, ${format(before[place] + amounts[place])} so far` : ""}`;
    if (day > today) return h("li", { "aria-hidden": "true" });
    return h("li", { title: said, "aria-label": said }, amounts[place] > 0 && sized(h("i"), "height", amounts[place]), before[place] > 0 && sized(h("i.before"), "height", before[place]));
  });
  const line = budget ? sized(h(".limit", h("span", `Budget: ${format(budget[unit])} a ${budget.per}`)), "bottom", budget[unit]) : top > 0 && sized(h(".limit.plain", h("span", format(top))), "bottom", top);
  const axis = [0, days.length >> 1, days.length - 1].map((place) => h("span", dayName.format(Date.parse(days[place]))));
  return h("figure.chart", h(".plot", h("ol", { "aria-label": "Spending by day" }, columns), line), h("figcaption", { "aria-hidden": "true" }, axis));
}

function ranking(groups, budgets, unit) {
  const unused = Object.keys(budgets).filter((name) => !groups.some(({ group }) => group === name)).map((group) => ({ group, turns: 0 }));
  const rows = [...groups, ...unused].sort((a, b) => (b[unit] ?? 0) - (a[unit] ?? 0)), top = rows[0]?.[unit] || 1;
  function row(each) {
    const bar = h("i");
    bar.style.width = `${(100 * (each[unit] ?? 0)) / top}%`;
    return h("li", h("strong", each.group ?? "Sessions made by hand"), h(".track", bar), h("span.muted", [cost(each), count(each.turns, "turn")].filter(Boolean).join(" · ")),
      h("div", Object.hasOwn(budgets, each.group ?? "") && budgetMeters(budgets[each.group])));
  }
  return rows.length ? h("ol.ranking", rows.map(row)) : h("p.muted", "Nothing has been spent.");
}
