// Both official TypeScript clients list and call every tool of `plughost mcp`, on each transport,
// with and without --search. .ci/conformance runs this with the plugin awkward_types allowed.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";

import * as current from "@modelcontextprotocol/client";
import * as currentStdio from "@modelcontextprotocol/client/stdio";
import * as sdk from "@modelcontextprotocol/sdk/client/index.js";
import * as sdkStdio from "@modelcontextprotocol/sdk/client/stdio.js";
import * as sdkHttp from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";

const TOKEN = "a-token-for-this-test";
const env = { ...process.env, PLUGHOST_TOKEN: TOKEN };
const CLIENTS = {
  sdk: { ...sdk, ...sdkStdio, ...sdkHttp },
  "client, earlier protocol": { ...current, ...currentStdio },
  "client, 2026-07-28": {
    ...current,
    ...currentStdio,
    options: { versionNegotiation: { mode: { pin: "2026-07-28" } } },
  },
};

async function call(client, name, given = {}) {
  const result = await client.callTool({ name, arguments: given });
  assert.ok(!result.isError, `${name}: ${result.content[0].text}`);
  return result.structuredContent;
}

async function callDirectly(client, tools) {
  assert.ok(tools.length > 40, `Only ${tools.length} tools are listed.`);
  const results = new Map();
  for (const { name } of tools) results.set(name, await call(client, name));
  assert.deepEqual(results.get("awkward_naive_datetime"), { result: "2026-01-02T12:00:00" });
  return results;
}

async function callBySearch(client, expected) {
  for (const [name, result] of expected) {
    const { tools } = await call(client, "find_tools", { query: name, limit: 25 });
    const tool = tools.find((one) => one.name === name);
    assert.ok(tool, `find_tools did not find ${name}.`);
    assert.deepEqual(await call(client, "call_tool", { name }), result);
    // The client has not seen these schemas in a list, so it has not checked them itself.
    const check = new AjvJsonSchemaValidator().getValidator(tool.outputSchema);
    const { valid, errorMessage } = check(result);
    assert.ok(valid, `${name}: ${errorMessage}`);
  }
}

async function sendAndGetFiles(client, bySearch) {
  const given = { value: [{ name: "a.bin", base64: Buffer.alloc(3_000_000).toString("base64") }] };
  const direct = { name: "awkward_files", arguments: given };
  const { content } = await client.callTool(
    bySearch ? { name: "call_tool", arguments: direct } : direct,
  );
  const [text, image, audio, svg, empty] = content;
  assert.deepEqual(JSON.parse(text.text).result[1], {
    name: "a.wav",
    media_type: "audio/wav",
    size: 4,
  });
  assert.deepEqual([image.type, image.mimeType, audio.type], ["image", "image/png", "audio"]);
  assert.deepEqual([svg.resource.text, empty.resource.blob], ["<svg/>", ""]);
  assert.ok(new URL(svg.resource.uri).pathname.endsWith(encodeURIComponent("é #.svg")));
}

function announcedUrl(server) {
  return new Promise((resolve, reject) => {
    let log = "";
    server.stderr.on("data", (text) => {
      const found = (log += text).match(/(http:\S+\/mcp)\n/);
      if (found) resolve(new URL(found[1]));
    });
    server.on("close", () => reject(new Error(`The server did not start: ${log}`)));
  });
}

let expected;
for (const flags of [[], ["--search"]]) {
  const server = spawn("plughost", ["mcp", "--http", "--port", "0", ...flags], { env });
  const ended = once(server, "close");
  try {
    const url = await announcedUrl(server);
    const requestInit = { headers: { Authorization: `Bearer ${TOKEN}` } };
    for (const [label, kit] of Object.entries(CLIENTS)) {
      const transports = {
        stdio: new kit.StdioClientTransport({ command: "plughost", args: ["mcp", ...flags], env }),
        HTTP: new kit.StreamableHTTPClientTransport(url, { requestInit }),
      };
      for (const [way, transport] of Object.entries(transports)) {
        const client = new kit.Client({ name: "test", version: "1" }, kit.options);
        await client.connect(transport);
        try {
          const { tools } = await client.listTools();
          if (flags.length) await callBySearch(client, expected);
          else expected = await callDirectly(client, tools);
          await sendAndGetFiles(client, flags.length > 0);
        } finally {
          await client.close();
        }
        console.log(`TypeScript ${label}: ${expected.size} tools work on`, way, ...flags);
      }
    }
  } finally {
    server.kill();
    await ended;
  }
}
