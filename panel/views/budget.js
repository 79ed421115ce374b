// How much of a budget has been spent.
import { h } from "../dom.js";
import { dollars, tokens } from "../format.js";

export function budgetMeters({ usd, tokens: most, per, spent }) {
  const bar = (value, max, words) => h("label.budget", h("span", words, ` a ${per}`), h("meter", { value, max: max || 1, low: max * 0.7, high: max * 0.9, optimum: 0 }));
  const used = (spent.tokens ?? 0) + spent.estimate;
  return [
    usd != null && bar(spent.usd ?? 0, usd, `${dollars(spent.usd ?? 0)} of ${dollars(usd)}`),
    most != null && bar(used, most, `${tokens(used)} of ${tokens(most)} tokens`),
  ];
}
