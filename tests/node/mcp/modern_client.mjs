// The official SDK's client, in the revision 2026-07-28. Its argument is JSON: {command} or {url},
// with `steps`, each the name of one of the client's methods and its parameters.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { EnvHttpProxyAgent, setGlobalDispatcher } from "undici";

setGlobalDispatcher(new EnvHttpProxyAgent());

const saved = {};
const authProvider = {
  clientMetadata: { redirect_uris: [], grant_types: ["client_credentials"] },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => { saved.client = client; },
  tokens: () => saved.tokens,
  saveTokens: (tokens) => { saved.tokens = tokens; },
  prepareTokenRequest: () => new URLSearchParams({ grant_type: "client_credentials" }),
};

const { command, url, steps } = JSON.parse(process.argv[2]);
const client = new Client({ name: "test", version: "1" }, {
  capabilities: { elicitation: {} }, versionNegotiation: { mode: { pin: "2026-07-28" } } });
client.setRequestHandler("elicitation/create", () => ({ action: "accept", content: {} }));
await client.connect(url ? new StreamableHTTPClientTransport(new URL(url), { authProvider })
                         : new StdioClientTransport({ command, maxBufferSize: 1 << 26 }));
const results = [];
for (const [method, params] of steps)
  results.push(await client[method](params).catch((error) => ({ error: error.message })));
await client.close();
console.log(JSON.stringify(results));
