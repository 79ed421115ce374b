// Dialogs that ask before something is done.
import { fill, h } from "./dom.js";
import { busyWith, toast } from "./widgets.js";

/**
 * The dialog stays open if `submit` fails, with the reason and with what was typed.
 *
 * Cancel must never look as if it had stopped something that goes on, so it is off while `submit` works. For a slow
 * stage that can be given up, `submit` calls its argument, as `cancellable(progressText, (signal) => promise)`.
 */
export function dialog({ title, body, action, kind = "primary", submit }) {
  const problem = h("p.problem", { role: "alert" }), progress = h("p.progress", { role: "status" }), closing = new AbortController();
  const cancel = h("button", { type: "button", onclick: () => element.close() }, "Cancel"), confirm = h(`button.${kind}`, action);
  const form = h("form", h("h2", title), body, progress, problem, h(".actions", cancel, confirm));
  const element = h("dialog", { "aria-label": title, oncancel: (event) => cancel.disabled && event.preventDefault(), onclose: () => (closing.abort(), element.remove()) }, form);

  async function cancellable(text, work) {
    cancel.disabled = false;
    fill(progress, text);
    try {
      const result = await work(closing.signal);
      if (!element.open) throw new DOMException("", "AbortError");
      return result;
    } finally {
      cancel.disabled = true;
      fill(progress);
    }
  }

  async function confirmed() {
    cancel.disabled = true;
    fill(problem);
    try {
      await submit(cancellable);
      element.close();
    } catch (error) {
      if (element.open) fill(problem, error.message);
      else if (error.name === "AbortError") toast(`${action} was cancelled.`);
      else toast(error.message, "bad");
    } finally {
      cancel.disabled = false;
    }
  }

  form.onsubmit = (event) => (event.preventDefault(), busyWith(confirm, confirmed));
  document.body.append(element);
  element.showModal();
}
