// What gepa-lsp runs for each row: the row and the candidate come in on stdin, and the answer goes out on stdout.

import { json } from "node:stream/consumers";
import { route } from "./app.ts";

const { example, texts } = (await json(process.stdin)) as { example: { ticket: string }; texts: { system: string } };
const { queue, reply } = await route(example.ticket, texts.system);
console.log(JSON.stringify({ output: queue, trace: { reply } }));
