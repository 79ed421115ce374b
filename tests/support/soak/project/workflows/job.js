// Has a child run do the work, and then asks a person for a receipt.
export const meta = { events: { go: {} }, starts: ["go"] };

export default async function (spwn) {
  const job = spwn.workflow.runId;
  const retries = await spwn.call("work", { job }, { key: "work" });
  return { retries, receipt: await spwn.ask("receipt", `What is the receipt of job ${job}?`) };
}
