// The nodes of the cluster, if there is one.
import { h, show } from "../dom.js";
import { count } from "../format.js";
import { icon } from "../icons.js";

export function machinesStrip(page) {
  const strip = h("ul.machines", { "aria-label": "Machines" });
  page.watchAside(["cluster"], async () => {
    const nodes = await page.api.get("/cluster").catch((error) => [{ name: "The cluster", problem: error.message, labels: {} }]);
    show(strip, nodes, () => nodes.map(machine));
  });
  return strip;
}

function machine({ name, slots, busy, labels, problem }) {
  return h(`li.card.${problem ? "bad" : busy ? "busy" : "plain"}`, icon("machine"),
    h("div", h("strong", name), h("small", problem ?? [`${busy} of ${count(slots, "slot")} in use`, ...Object.entries(labels).map((pair) => pair.join("="))].join(" · "))));
}
