"""Ask a model one question, then publish a job of 10,000 values of x."""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import Iterator

import nats
import pyarrow as pa
from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.errors import APIError, NoStreamResponseError

ROWS = 10_000
BATCH_ROWS = 1_000
# The same name and numbers must always mean the same rows: a second run then adds nothing.
SOURCE = "python-grid"
STREAM_FULL = 10077


def encode(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    with pa.ipc.new_stream(buffer, table.schema) as writer:
        writer.write_table(table)
    return bytes(buffer.getvalue())


def batches() -> Iterator[bytes]:
    for first in range(0, ROWS, BATCH_ROWS):
        ids = range(first, min(first + BATCH_ROWS, ROWS))
        yield encode(pa.table({"id": ids, "x": [i / ROWS for i in ids]}))


async def ask(connection: Client, model: str, queries: pa.Table) -> pa.Table:
    reply = await connection.request(f"kernflow.{model}.ask", encode(queries), timeout=10)
    if reply.headers and reply.headers["Kernflow-Kind"] == "error":
        raise RuntimeError(json.loads(reply.data)["error"])
    return pa.ipc.open_stream(reply.data).read_all()


async def publish(stream: JetStreamContext, subject: str, batch: int, payload: bytes) -> None:
    """Return once the broker has stored the message. The headers make a repeat count once."""
    headers = {"Kernflow-Version": "1", "Kernflow-Source": SOURCE, "Kernflow-Batch": str(batch)}
    while True:
        try:
            await stream.publish(subject, payload, headers=headers)
            return
        except (APIError, NoStreamResponseError, TimeoutError) as error:
            if isinstance(error, APIError) and error.err_code != STREAM_FULL:
                raise
            print(f"batch {batch} is waiting: {error}", file=sys.stderr)
            await asyncio.sleep(1)


async def produce(model: str, job: str) -> None:
    server = os.environ.get("NATS_URL", "nats://127.0.0.1:4222")
    connection = await nats.connect(server, max_reconnect_attempts=-1)
    try:
        answer = await ask(connection, model, pa.table({"x": [0.5]}))
        print(f"x = 0.5 gives {answer.to_pylist()[0]}")

        stream, subject = connection.jetstream(), f"kernflow.{model}.queries.{job}"
        batch = 0
        for batch, payload in enumerate(batches(), start=1):
            await publish(stream, subject, batch, payload)
        await publish(stream, subject, batch + 1, b"")  # an empty message ends the job
        print(f"sent {ROWS} rows to job {job}")
    finally:
        await connection.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("job")
    arguments = parser.parse_args()
    asyncio.run(produce(arguments.model, arguments.job))
