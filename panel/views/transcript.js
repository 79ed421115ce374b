// A session's conversation. It starts with the last messages, and reads earlier ones when it is asked to.
import { followingEnd, h, show, showEach } from "../dom.js";
import { LONGEST_MARKDOWN, markdown, parseMarkdown } from "../markdown.js";
import { button, clipped } from "../widgets.js";

const PAGE = 60;
const LONGEST_PAGE = 1000;
const STATES = { running: ["busy", "No result yet"], abandoned: ["plain", "It never gave a result"], failed: ["bad", "Failed"], done: ["good", "Done"] };

export function transcriptPane(page, path) {
  const above = h(".above"), list = h(".blocks"), pane = h(".pane.transcript", { role: "log", "aria-label": "Conversation", "aria-live": "off", tabindex: 0 }, above, list);
  let start = null, messages = [], isWorking = false;

  function draw() {
    const blocks = messages.flatMap(({ role, blocks }, place) => blocks.map((block, number) => ({ ...block, role, key: `${start + place}.${number}` })));
    const results = new Map(blocks.filter(({ kind }) => kind === "toolResult").map((block) => [block.id, block]));
    const used = new Set(blocks.filter(({ kind }) => kind === "toolUse").map(({ id }) => id));
    const shown = blocks.filter(({ kind, id }) => kind !== "toolResult" || !used.has(id));
    const stateOf = ({ id }) => (results.has(id) ? (results.get(id).isError ? "failed" : "done") : isWorking ? "running" : "abandoned");
    // A text's length and its end say what has changed, without megabytes being compared.
    const marks = shown.map((block) => ({ block, state: block.id && stateOf(block), toJSON() { return [block.kind, block.text.length, block.text.slice(-40), this.state]; } }));
    showEach(list, marks, ({ block }) => block.key, ({ block, state }, old) => drawBlock(block, results.get(block.id), state, old?.open));
    show(above, [start > 0, !blocks.length], ([hasEarlier, isEmpty]) =>
      hasEarlier ? button("Show earlier messages", showEarlier, { kind: "link" }) : isEmpty && h("p.muted", "Nothing has been said yet. Send the first prompt below."));
  }

  /** Each time it reads as many again as are shown, so that a few presses reach the start of a long conversation. */
  async function showEarlier() {
    const from = Math.max(start - Math.min(messages.length, LONGEST_PAGE), 0), earlier = await page.api.get(`${path}/transcript`, { start: from, count: start - from });
    await parseReplies(earlier.messages, []);
    const fromEnd = pane.scrollHeight - pane.scrollTop;
    [start, messages] = [from, [...earlier.messages, ...messages]];
    draw();
    pane.scrollTop = pane.scrollHeight - fromEnd;
  }

  /** Gives the session. */
  async function catchUp() {
    const query = start === null ? { count: PAGE } : { start: start + firstUnsettled(messages), count: 10_000 };
    const news = await page.api.get(`${path}/transcript`, query);
    await parseReplies(news.messages, messages.slice(news.start - start));
    start ??= news.start;
    isWorking = news.session.status === "thinking" || !!news.session.request;
    messages = [...messages.slice(0, news.start - start), ...news.messages];
    followingEnd(pane, draw);
    return news.session;
  }
  return { pane, catchUp };
}

/** The last message still grows. So does any since the latest prompt that has a tool call with no result, as calls run side by side. */
function firstUnsettled(messages) {
  const prompt = messages.findLastIndex(({ role, blocks }) => role === "user" && blocks[0]?.kind === "text"), recent = messages.slice(prompt + 1);
  const ended = new Set(recent.flatMap(({ blocks }) => blocks.filter(({ kind }) => kind === "toolResult").map(({ id }) => id)));
  const open = recent.findIndex(({ blocks }) => blocks.some(({ kind, id }) => kind === "toolUse" && !ended.has(id)));
  return open < 0 ? Math.max(messages.length - 1, 0) : prompt + 1 + open;
}

/** Gives each reply its `tokens`, unless it is to be shown as plain text. One that is as it was in `known` is not parsed again. */
async function parseReplies(messages, known) {
  const repliesIn = (some) => some.flatMap(({ role, blocks }) => blocks.filter(({ kind, text }) => role === "assistant" && kind === "text" && text.length <= LONGEST_MARKDOWN));
  const parsed = new Map(repliesIn(known).map(({ text, tokens }) => [text, tokens])), replies = repliesIn(messages);
  const texts = replies.map(({ text }) => text).filter((text) => !parsed.has(text));
  (await parseMarkdown(texts)).forEach((tokens, place) => parsed.set(texts[place], tokens));
  for (const reply of replies) reply.tokens = parsed.get(reply.text);
}

function drawBlock(block, result, state, wasOpen) {
  if (block.tokens?.length) return h(".said.reply.markdown", markdown(block.tokens));
  if (block.kind === "text") return h(`.said.${block.role === "user" ? "prompt" : "reply"}`, clipped(block.text));
  if (block.kind === "thinking") return folded("thinking", ["Thinking"], () => h("p", clipped(block.text)), wasOpen);
  const input = block.kind === "toolUse" && block.text, [tone, words] = STATES[state];
  const summary = [h(`i.dot.${tone}`, { role: "img", "aria-label": words, title: words }), h("strong", block.name ?? "Tool"), h("span", input && gist(input).replace(`${block.name} `, ""))];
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
