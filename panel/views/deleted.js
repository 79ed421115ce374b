// The work that deleted sessions have left, which a new session can take up.
import { h, show, showEach } from "../dom.js";
import { when } from "../format.js";
import { button, empty, includes, table } from "../widgets.js";

export function deletedList(page, search) {
  const rows = h("tbody"), foot = h(".foot"), list = table("deleted", ["Deleted session", "Deleted", "Action"], rows), element = h("div", list, foot);
  let saved = null;

  function draw() {
    if (!saved) return;
    const found = saved.filter((each) => includes([each.title, each.workflow, each.id, each.branch], search.value));
    list.hidden = !found.length;
    showEach(rows, found, ({ id }) => id, (each) => row(page, each));
    show(foot, [found.length > 0, saved.length > 0], ([isFound, hasAny]) => !isFound &&
      empty("trash", hasAny ? "No deleted session matches" : "No deleted work", "When a session is deleted with work that has not landed, that work is kept, and listed here."));
  }

  const refresh = page.watch(["sessions"], async () => {
    if (element.hidden) return;
    saved = (await page.api.get("/deleted-sessions")).reverse();
    draw();
  });
  return { element, draw, refresh };
}

function row(page, { id, title, workflow, deletedAt, ref, recovered }) {
  const restore = async () => (location.hash = page.link("sessions", (await page.api.post(`/deleted-sessions/${id}/restore`)).id));
  return h("tr",
    h("td.subject", h("strong", title ?? id), h("small", [workflow, ref, recovered].filter(Boolean).join(" · "))),
    h("td.minor", when(deletedAt)),
    h("td", button("Restore", restore, { icon: "resume", title: "Make a new session from this work" })));
}
