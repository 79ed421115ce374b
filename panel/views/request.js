// What a blocked agent asks, in full, with the ways to answer it.
import { h, verbatim } from "../dom.js";
import { answerForm } from "./answer.js";
import { showDiff } from "./diff.js";

const LABELS = { allow_once: "Allow", reject_once: "Deny" };

export function requestBox(request, send) {
  const { kind, title, command, plan, diff, input, options, multiple } = request, isPermission = kind === "permission";
  const isOnlyOne = (option) => options.filter((each) => each.kind === option.kind).length === 1;
  const offered = options.map((option) => ({ ...option, value: option.id, label: (isOnlyOne(option) && LABELS[option.kind]) || option.label, kind: option.kind === "allow_once" ? "primary" : "" }));
  const whole = (text) => h("pre", { tabindex: 0 }, verbatim(text));
  return h(".request", { role: "group", "aria-label": "The agent is waiting for you" },
    h("strong", isPermission ? "Allow this?" : "The agent asks"),
    title !== command && h("p", verbatim(title)),
    [command, plan].filter(Boolean).map(whole),
    diff && showDiff(h(".edits", { tabindex: 0 }), diff),
    !(command || plan || diff) && input != null && JSON.stringify(input) !== "{}" && whole(JSON.stringify(input, null, 2)),
    answerForm({ options: offered, takesText: !isPermission, takesSeveral: multiple && options.length > 0 }, send));
}
