// Runs SQL on a trace with the trace processor of the Perfetto UI, which is a web worker.
// Usage: node trace_processor.js UI_FOLDER TRACE QUERY...    Each query must give one string.
const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [folder, trace, ...queries] = process.argv.slice(2);

// The methods and fields of Perfetto's trace_processor.proto.
const [APPEND, FINALIZE, QUERY] = [1, 2, 3];
const [METHOD, FATAL_ERROR, TRACE_DATA, QUERY_ARGS] = [2, 5, 101, 103];
const [APPEND_RESULT, QUERY_RESULT, ERROR, BATCH, STRING_CELLS] = [201, 203, 2, 3, 5];

const varint = (number) => (number < 128 ? [number] : [(number & 127) | 128, ...varint(number >>> 7)]);
const field = (tag, bytes) =>
  Buffer.concat([Buffer.from([...varint(tag * 8 + 2), ...varint(bytes.length)]), bytes]);

// The values of a path of length-delimited fields.
function select(bytes, [tag, ...deeper]) {
  let at = 0;
  const number = () => (bytes[at] < 128 ? bytes[at++] : (bytes[at++] & 127) + 128 * number());
  const found = [];
  while (at < bytes.length) {
    const key = number();
    const length = { 0: () => 0 * number(), 1: () => 8, 2: number, 5: () => 4 }[key % 8]();
    if (key === tag * 8 + 2) found.push(bytes.subarray(at, at + length));
    at += length;
  }
  return deeper.length ? found.flatMap((inner) => select(inner, deeper)) : found;
}

// As much of a worker's surroundings as it uses.
const worker = vm.createContext({
  ...{ console, crypto: require("node:crypto").webcrypto, performance, TextDecoder, Uint8Array },
  location: { href: "" },
  WorkerGlobalScope: class {},
  XMLHttpRequest: class {
    open(_, name) {
      this.response = fs.readFileSync(path.join(folder, name));
    }
    send() {}
  },
});
worker.self = worker;
vm.runInContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"), worker);

let replies = [];
const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
worker.onmessage({ data: port });

function call(method, ...fields) {
  replies = [];
  port.onmessage({ data: field(1, Buffer.concat([Buffer.from([METHOD * 8, method]), ...fields])) });
  const reply = Buffer.concat(replies);
  for (const place of [[FATAL_ERROR], [APPEND_RESULT, ERROR], [QUERY_RESULT, ERROR]]) {
    const error = select(reply, [1, ...place]).join("");
    if (error) throw new Error(error);
  }
  return reply;
}

setImmediate(() => {
  call(APPEND, field(TRACE_DATA, fs.readFileSync(trace)));
  call(FINALIZE);
  for (const query of queries) {
    const reply = call(QUERY, field(QUERY_ARGS, field(1, Buffer.from(query))));
    console.log(select(reply, [1, QUERY_RESULT, BATCH, STRING_CELLS]).join("").replace(/\0$/, ""));
  }
});
