// Gives back every number that it was sent, each by way of a step.
export const meta = { events: { add: { type: "integer" }, close: {} }, starts: ["add"] };

export default async function (spwn) {
  const numbers = [];
  for (let event; (event = await spwn.wait(`event ${numbers.length}`)).name === "add"; ) {
    numbers.push(await spwn.step(`keep ${numbers.length}`, () => event.data));
  }
  return numbers;
}
