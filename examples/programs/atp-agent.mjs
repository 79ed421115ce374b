// Sends spwn a script that calls a workflow and then this program's own model.
//
// With the workflow from docs/atp.md in the project, and `spwn serve` running:
//   npm install @mondaydotcomorg/atp-client@0.19.20
//   ATP_URL=... ATP_KEY=... node atp-agent.mjs
import { AgentToolProtocolClient } from "@mondaydotcomorg/atp-client";

const client = new AgentToolProtocolClient({
  baseUrl: process.env.ATP_URL,
  headers: { Authorization: `Bearer ${process.env.ATP_KEY}` },
});
client.provideLLM({ call: async (prompt) => `(your model's answer to: ${prompt})` });
await client.init();

// An agent would be shown these, and write the script itself.
const [found] = await client.searchAPI("count words");
console.log(found.signature);

const { status, result, error } = await client.execute(`
  const words: number = await api.workflows["word-count"]({ path: "README.md" });
  return atp.llm.call(\`Is \${words} a good number of words for a README?\`);
`);
console.log(status === "completed" ? result : error.message);
process.exitCode = status === "completed" ? 0 : 1;
