// The reference server, with its handler on loopback. It prints its address.
import { createServer as createHttpServer } from "node:http";
import { createServer } from "@mondaydotcomorg/atp-server";

const atp = createServer({ logger: "none" });
await atp.start();
const server = createHttpServer(atp.handler()).listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`));
