// Reads an AsyncAPI document from standard input, and prints what AsyncAPI's parser makes of it.

import { text } from "node:stream/consumers";

import { Parser } from "@asyncapi/parser";

const WARNING = 1; // Errors are 0; mere hints are higher.

const { document, diagnostics } = await new Parser().parse(await text(process.stdin));
const faults = diagnostics
  .filter(({ severity }) => severity <= WARNING)
  .map(({ path, message }) => `${path.join("/")}: ${message}`);
const topics = document
  ?.channels()
  .all()
  .map((channel) => channel.address());
console.log(JSON.stringify({ faults, topics }));
