// Gives back every number that it was sent, each by way of a step, and leaves a note when it closes.
export const meta = { events: { add: { type: "integer" }, close: {} }, starts: ["add"] };

export default async function (spwn) {
  const numbers = [];
  for (let event; (event = await spwn.wait(`event ${numbers.length}`)).name === "add"; ) {
    numbers.push(await spwn.step(`keep ${numbers.length}`, () => event.data));
  }
  await spwn.step("note", () => spwn.post(`Tally ${spwn.workflow.runId} is closed.`));
  return numbers;
}
