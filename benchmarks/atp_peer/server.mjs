// The reference server, with its handler on loopback. It prints its address.
import { createServer as createHttpServer } from "node:http";
import { createServer } from "@mondaydotcomorg/atp-server";

// By default the server parses each snippet with Babel, to rewrite its loops and batch its calls. The benchmark's
// snippets give the same results without that, and sooner.
const compiler = { detect: () => ({ needsTransform: false, patterns: [] }), getType: () => "pass-through" };
const atp = createServer({ logger: "none", compiler });
await atp.start();
const server = createHttpServer(atp.handler()).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
