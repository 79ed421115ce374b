// A session's conversation. It starts with the last messages, and reads earlier ones when it is asked to.
import { fill, followingEnd, h, showEach } from "../dom.js";
import { button, clipped, prose } from "../widgets.js";

const PAGE = 60;
const UNSETTLED = 2; // the last message grows, and the one before it can still get its tool's input

export function transcriptPane(page, path) {
  const above = h(".above"), list = h(".blocks"), pane = h(".pane.transcript", { role: "log", "aria-label": "Conversation", "aria-live": "off", tabindex: 0 }, above, list);
  let start = null, messages = [];

  function draw() {
    const blocks = messages.flatMap(({ role, blocks }, place) => blocks.map((block, number) => ({ ...block, role, key: `${start + place}.${number}` })));
    const results = new Map(blocks.filter(({ kind }) => kind === "toolResult").map((block) => [block.id, block]));
    const used = new Set(blocks.filter(({ kind }) => kind === "toolUse").map(({ id }) => id));
    const shown = blocks.filter(({ kind, id }) => kind !== "toolResult" || !used.has(id));
    // Texts only ever grow, so their lengths say what has changed without megabytes being compared.
    const marks = shown.map((block, place) => ({ place, key: block.key, length: block.text.length, isDone: results.has(block.id), toJSON() { return [this.length, this.isDone]; } }));
    showEach(list, marks, ({ key }) => key, ({ place }, old) => drawBlock(shown[place], results.get(shown[place].id), old?.open));
    fill(above, start > 0 ? button("Show earlier messages", showEarlier, { kind: "link" }) : !blocks.length && h("p.muted", "Nothing has been said yet. Send the first prompt below."));
  }

  async function showEarlier() {
    const from = Math.max(start - PAGE, 0), earlier = await page.api.get(`${path}/transcript`, { start: from, count: start - from });
    const fromEnd = pane.scrollHeight - pane.scrollTop;
    [start, messages] = [from, [...earlier.messages, ...messages]];
    draw();
    pane.scrollTop = pane.scrollHeight - fromEnd;
  }

  /** Gives the session. */
  async function catchUp() {
    const query = start === null ? { count: PAGE } : { start: Math.max(start + messages.length - UNSETTLED, start), count: 10_000 };
    const news = await page.api.get(`${path}/transcript`, query);
    start ??= news.start;
    messages = [...messages.slice(0, news.start - start), ...news.messages];
    followingEnd(pane, draw);
    return news.session;
  }
  return { pane, catchUp };
}

function drawBlock(block, result, wasOpen) {
  if (block.kind === "text") return block.role === "user" ? h(".said.prompt", clipped(block.text)) : h(".said.reply", clipped(block.text, prose, 20_000));
  if (block.kind === "thinking") return folded("thinking", ["Thinking"], () => h("p", clipped(block.text)), wasOpen);
  const input = block.kind === "toolUse" && block.text, state = !result ? "busy" : result.isError ? "bad" : "good";
  const summary = [h(`i.dot.${state}`, { title: { busy: "No result yet", bad: "Failed", good: "Done" }[state] }), h("strong", block.name ?? "Tool"), h("span", input && gist(input).replace(`${block.name} `, ""))];
  return folded("tool", summary, () => [input && h("pre", clipped(input)), result?.text && h(`pre.${result.isError ? "failure" : ""}`, clipped(result.text))], wasOpen);
}

function folded(kind, summary, drawBody, open) {
  const element = h(`details.${kind}`, { open, ontoggle: () => element.childElementCount > 1 || element.append(h("div", drawBody())) }, h("summary", summary));
  return element;
}

/** A tool's input is as a rule an object, whose first text is the command or the path. */
function gist(input) {
  try {
    let first;
    JSON.parse(input, (_, value) => (typeof value === "string" ? (first ??= value) : value));
    input = first ?? input;
  } catch {}
  return input.slice(0, 200);
}
