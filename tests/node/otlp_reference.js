// OTLP by the official protobuf definitions, which the JavaScript SDK ships as generated code.
// Reads a JSON list of [operation, signal, value] and prints the list of results.
const root = require("@opentelemetry/otlp-transformer/build/src/generated/root");

const collector = root.opentelemetry.proto.collector;
const requests = {
  logs: collector.logs.v1.ExportLogsServiceRequest,
  traces: collector.trace.v1.ExportTraceServiceRequest,
  metrics: collector.metrics.v1.ExportMetricsServiceRequest,
};
const responses = {
  logs: collector.logs.v1.ExportLogsServiceResponse,
  traces: collector.trace.v1.ExportTraceServiceResponse,
  metrics: collector.metrics.v1.ExportMetricsServiceResponse,
};
const idBytes = { traceId: 16, spanId: 8, parentSpanId: 8 };

// OTLP/JSON spells ids in hex, where protobuf's own mapping has base64.
function respellIds(value, from, to) {
  const respell = (key, item) => (key in idBytes ? Buffer.from(item, from).toString(to) : item);
  return JSON.parse(JSON.stringify(value), respell);
}

const scalars = {
  string: (n) => `text é "${n}"`,
  bytes: (n) => Buffer.alloc(1 + (n % 3), n).toString("base64"),
  bool: () => true,
  int32: () => 1,
  uint32: (n) => 2 ** 31 + n,
  fixed32: (n) => 2 ** 31 + n,
  sint32: (n) => -n,
  int64: (n) => String(-(2n ** 62n) - BigInt(n)),
  sfixed64: (n) => String(-(2n ** 62n) - BigInt(n)),
  uint64: (n) => String(2n ** 63n + BigInt(n)),
  fixed64: (n) => String(2n ** 63n + BigInt(n)),
  double: (n) => n / 7 + 0.01,
};
const turns = new Map();
let serial = 0;

// The generated code has no reflection, so the fields are read off its source.
function fieldsOf(type) {
  const assignment = /message\.(\w+)( = |\.push\()(?:reader\.(\w+)\(|\$root\.([\w.]+)\.decode)/g;
  const choices = [...String(type.toObject).matchAll(/oneofs\)\s+object\.[a-z]+ = "(\w+)"/g)]
    .map((match) => match[1]);
  turns.set(type, (turns.get(type) ?? 0) + 1);
  const chosen = choices[turns.get(type) % choices.length];
  return [...String(type.decode).matchAll(assignment)]
    .filter(([, name]) => name === chosen || !choices.includes(name));
}

// Sets every field. The members of a oneof take turns.
function sample(type, depth = 0) {
  const message = {};
  for (const [, name, operator, scalar, path] of fieldsOf(type)) {
    const make = () => {
      if (path) return sample(path.split(".").reduce((at, key) => at[key], root), depth + 1);
      serial++;
      return name in idBytes ? Buffer.alloc(idBytes[name], serial | 1).toString("hex")
                             : scalars[scalar](serial);
    };
    const length = name === "metrics" ? 5 : depth > 9 ? 0 : 2;
    message[name] = operator === " = " ? make() : Array.from({ length }, make);
  }
  return message;
}

const operations = {
  sample: (type) => sample(type),
  encode(type, request) {
    const message = type.fromObject(respellIds(request, "hex", "base64"));
    return Buffer.from(type.encode(message).finish()).toString("base64");
  },
  respond: (_, response, signal) => operations.encode(responses[signal], response),
  decode(type, base64) {
    const message = type.decode(Buffer.from(base64, "base64"));
    return respellIds(type.toObject(message, { longs: String, bytes: String }), "base64", "hex");
  },
};

const calls = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(calls.map(
  ([operation, signal, value]) => operations[operation](requests[signal], value, signal))));
