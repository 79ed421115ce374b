// Sending an event to a run, with a form made from the event's schema.
import { dialog } from "../dialog.js";
import { fill, h } from "../dom.js";
import { fieldFor, takesAnything } from "../fields.js";
import { field, toast } from "../widgets.js";
import { defaultsOf } from "./defaults.js";

const REFUSALS = {
  returned: "that run has finished",
  "not-a-start": "there is no run with that id, and this event does not start one",
  stuck: "that run is stuck, and must be resumed first",
  stopped: "that run has been stopped, and must be resumed first",
};

/** With no `runId`, the person gives one, and the event may start that run. A workflow that declares no events takes any. */
export async function eventDialog(page, { name: workflow, meta }, runId) {
  const events = meta?.events ?? {}, names = Object.keys(events), holder = h("div");
  const id = h("input", { required: true, autocomplete: "off", value: runId, readonly: !!runId });
  const event = names.length ? h("select", { onchange: () => chooseEvent() }, names.map((each) => h("option", each))) : h("input", { required: true, autocomplete: "off" });
  const eventId = crypto.randomUUID(); // so that sending it again, after an answer was lost, does nothing twice
  let data;
  function chooseEvent() {
    const schema = events[event.value] ?? {};
    data = fieldFor("Data", schema, { isRequired: !takesAnything(schema) });
    fill(holder, data.element);
  }
  chooseEvent();
  const canStart = !runId && meta.starts?.length > 0;
  dialog({
    title: `Send an event to ${meta?.name ?? workflow}`,
    body: [field("Run id", id, canStart && `A new id starts a run, if the event is ${meta.starts.join(" or ")}.`), field("Event", event), holder, canStart && (await defaultsOf(page))],
    action: "Send",
    async submit() {
      const sent = await page.api.post("/events", { workflow, id: id.value.trim(), event: event.value, data: data.read(), eventId, source: "panel" });
      const why = REFUSALS[sent.why] ?? sent.why;
      if (sent.outcome === "refused") throw new Error(`The event was refused: ${why}.`);
      toast(sent.ok ? `Sent ${event.value} to ${sent.ref}.` : `${sent.ref} has the event, but ${why}.`, sent.ok ? "good" : "bad");
      location.hash = page.link("runs", sent.ref);
    },
  });
}
