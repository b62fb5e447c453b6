// Asks a model one question, then publishes a job of 10,000 values of x.
import { setTimeout as sleep } from "node:timers/promises";
import { jetstream, JetStreamApiError } from "@nats-io/jetstream";
import { connect, headers, RequestError, TimeoutError } from "@nats-io/transport-node";
import { tableFromArrays, tableFromIPC, tableToIPC } from "apache-arrow";

const ROWS = 10_000;
const BATCH_ROWS = 1_000;
// The same name and numbers must always mean the same rows: a second run then adds nothing.
const SOURCE = "node-grid";
const STREAM_FULL = 10077;

const encode = (columns) => tableToIPC(tableFromArrays(columns), "stream");

function* batches() {
  for (let first = 0; first < ROWS; first += BATCH_ROWS) {
    const id = Int32Array.from({ length: Math.min(BATCH_ROWS, ROWS - first) }, (_, i) => first + i);
    yield encode({ id, x: Float64Array.from(id, (i) => i / ROWS) });
  }
}

async function ask(connection, model, columns) {
  const reply = await connection.request(`kernflow.${model}.ask`, encode(columns), { timeout: 10_000 });
  if (reply.headers.get("Kernflow-Kind") === "error") {
    throw new Error(reply.json().error);
  }
  return tableFromIPC(reply.data);
}

function isTemporary(error) {
  if (error instanceof JetStreamApiError) {
    return error.code === STREAM_FULL;
  }
  // The client reports a subject without a stream as an error of its own, caused by the request's.
  return error instanceof TimeoutError || error instanceof RequestError || error.cause instanceof RequestError;
}

// Returns once the broker has stored the message. The headers make a repeat count once.
async function publish(stream, subject, batch, payload) {
  const identity = headers();
  identity.set("Kernflow-Version", "1");
  identity.set("Kernflow-Source", SOURCE);
  identity.set("Kernflow-Batch", String(batch));
  for (;;) {
    try {
      return await stream.publish(subject, payload, { headers: identity });
    } catch (error) {
      if (!isTemporary(error)) throw error;
      console.error(`batch ${batch} is waiting: ${error.message}`);
      await sleep(1000);
    }
  }
}

const [model, job] = process.argv.slice(2);
if (!job) {
  console.error("usage: node producer.js MODEL JOB");
  process.exit(2);
}
const connection = await connect({ servers: process.env.NATS_URL ?? "127.0.0.1:4222", maxReconnectAttempts: -1 });
try {
  const answer = await ask(connection, model, { x: Float64Array.of(0.5) });
  console.log(`x = 0.5 gives ${answer.get(0)}`);

  const stream = jetstream(connection);
  const subject = `kernflow.${model}.queries.${job}`;
  let batch = 0;
  for (const payload of batches()) {
    await publish(stream, subject, ++batch, payload);
  }
  await publish(stream, subject, ++batch, new Uint8Array()); // an empty message ends the job
  console.log(`sent ${ROWS} rows to job ${job}`);
} finally {
  await connection.close();
}
