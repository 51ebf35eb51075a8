"""Learn from a Kafka topic of JSON records, and carry on after a restart.

    pip install "dask_wnn[kafka]"
    python stream_kafka.py BROKERS TOPIC --target label --checkpoint model.wnn

Offsets are committed only once the rows are in the checkpoint, so a crash loses
none, though it may learn some twice. docs/streaming.md has the exact guarantees.
"""

import argparse
import asyncio
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

from streamz import Stream

from dask_wnn import WNNClassifier, WNNRegressor
from dask_wnn.streaming import SlidingWindowLearner

TASKS = {"classification": WNNClassifier, "regression": WNNRegressor}


def decode(message):
    """Give a record or, for wnn_learn to set aside, the message as it is."""
    try:
        record = json.loads(message)
    except ValueError, RecursionError:
        return message
    return record if isinstance(record, dict) else message


def dead_letters(path):
    """Give an on_error that appends to a file, before the offset is committed."""

    def write(batch, error):
        print(f"Set aside in {path}: {error}", file=sys.stderr, flush=True)
        with open(path, "a", encoding="utf-8") as file:
            line = json.dumps({"error": str(error), "message": batch}, default=repr)
            print(line, file=file, flush=True)
            os.fsync(file.fileno())

    return write


def report(result):
    scores = ", ".join(f"{k} {v:.4g}" for k, v in result.cumulative.items())
    print(f"Batch {result.batch}, {result.n_rows} rows. So far: {scores}", flush=True)


async def consume(learner, options):
    """Learn until cancelled, or until no message has come for ``options.idle``."""
    settings = {"bootstrap.servers": options.brokers, "group.id": options.group}
    messages = Stream.wnn_from_kafka(
        options.topic, settings, options.idle, asynchronous=True
    )
    on_error = dead_letters(f"{options.checkpoint}.rejected.jsonl")
    messages.map(decode).wnn_learn(
        learner, options.target, options.batch_size, on_error, timeout=options.timeout
    ).sink(report)
    messages.start()
    try:
        await messages.join()
    finally:  # After Ctrl-C, save and commit what has been read.
        messages.stop()
        await messages.join()


def parse(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("brokers", help="host:port, or several with commas between")
    add("topic")
    add("--checkpoint", type=Path, required=True, help="the learner's file")
    add("--target", default="target", help="the field to predict (default: target)")
    add("--task", choices=TASKS, default="classification")
    add("--group", default="dask-wnn", help="one consumer group for each checkpoint")
    add("--batch-size", type=int, default=50, help="rows (default: 50)")
    add("--timeout", type=float, default=5, help="seconds to fill a batch (default: 5)")
    add("--idle", type=float, metavar="SECONDS", help="stop after so long a silence")
    return parser.parse_args(arguments)


def main(arguments=None):
    options = parse(arguments)
    model = TASKS[options.task](random_state=0)
    try:
        learner = SlidingWindowLearner(model, checkpoint=options.checkpoint)
        with suppress(KeyboardInterrupt):
            asyncio.run(consume(learner, options))
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    print(f"Learned {learner.n_rows_} rows in {learner.n_batches_} batches, in all.")


if __name__ == "__main__":
    main()
