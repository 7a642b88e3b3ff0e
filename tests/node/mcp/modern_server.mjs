// A server on the official SDK of the revision 2026-07-28. It speaks stdio. Given a certificate
// and its key, it speaks HTTPS on $PORT instead, and is its own OAuth server too.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { acceptedContent, createMcpHandler, inputRequired, Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const URIS = ["file:///app/%5Bid%5D.tsx", "file:///app/%40types.txt", "file:///app/x.txt#L1",
              "file:///app/caf\u00e9.txt"];
const tool = (name) => ({ name, inputSchema: { type: "object", properties: { text: { type: "string" } } } });
const say = (text) => ({ content: [{ type: "text", text }] });

const tools = {
  echo: ({ text }) => say(text),
  huge: () => say("x".repeat(1 << 24)),
  broken: () => say("\ud83d"),
  confirm: (_, context) => acceptedContent(context.mcpReq.inputResponses, "sure") ? say("confirmed")
    : inputRequired({ inputRequests: { sure: inputRequired.elicit({
        message: "Sure?", requestedSchema: { type: "object", properties: {} } }) } }),
};

function makeServer() {
  const server = new Server({ name: "modern", version: "1" }, { capabilities: { tools: {}, resources: {} } });
  const [first, ...rest] = Object.keys(tools).map(tool);
  server.setRequestHandler("tools/list", ({ params }) =>
    params?.cursor === "" ? { tools: rest } : { tools: [first], nextCursor: "" });
  server.setRequestHandler("tools/call", ({ params }, context) => tools[params.name](params.arguments, context));
  server.setRequestHandler("resources/list", () => ({ resources: URIS.map((uri) => ({ uri, name: uri })) }));
  server.setRequestHandler("resources/read", ({ params: { uri } }) =>
    ({ contents: [{ uri, text: URIS.includes(uri) ? "found" : "not found" }] }));
  return server;
}

async function authorize(request) {
  const { host, pathname } = new URL(request.url), origin = `https://${host}`;
  if (pathname === "/.well-known/oauth-authorization-server") {
    return Response.json({ issuer: origin, authorization_endpoint: `${origin}/authorize`,
      token_endpoint: `${origin}/token`, registration_endpoint: `${origin}/register`,
      response_types_supported: ["code"], grant_types_supported: ["client_credentials"] });
  }
  if (pathname === "/register")
    return Response.json({ ...await request.json(), client_id: "made-up", client_secret: "made-up" });
  if (pathname === "/token" && (await request.formData()).get("grant_type") === "client_credentials")
    return Response.json({ access_token: "granted", token_type: "Bearer" });
  return new Response("", { status: pathname === "/guarded" ? 401 : 404 });
}

if (process.argv[2]) {
  const mcp = createMcpHandler(makeServer);
  const [cert, key] = process.argv.slice(2).map((path) => readFileSync(path));
  createServer({ cert, key }, toNodeHandler({ fetch: (request) =>
    request.url.endsWith("/mcp") || request.headers.get("Authorization") === "Bearer granted"
      ? mcp.fetch(request) : authorize(request) })).listen(process.env.PORT, "127.0.0.1");
} else {
  serveStdio(makeServer);
}
