"""One life of a Kafka consumer, among faults that a seed decides."""

import json
import os
import random
import signal

from streamz import Stream

from dask_wnn import WNNRegressor
from dask_wnn.streaming import SlidingWindowLearner


def decode(message):
    try:
        return json.loads(message)
    except ValueError:
        return {"serial": int(message.split()[0])}


def live(settings, folder, seed, n_syncs, total):
    """Consume, until killed in the middle of sync ``n_syncs`` or until ``total``."""
    rng, sync, count, outage = random.Random(seed), os.fsync, [0], [0]

    def unreliable_sync(descriptor):
        count[0] += 1
        if count[0] == n_syncs:
            os.kill(os.getpid(), signal.SIGKILL)
        outage[0] = max(outage[0] - 1, 0) or (rng.random() < 0.15) * rng.randint(1, 4)
        if outage[0] and n_syncs:
            raise OSError("No space left on device")
        sync(descriptor)

    def dead_letter(record, error):
        with open(folder / "letters", "a") as file:
            os.fsync(file.fileno())
            file.write(f"{record['serial']}\n")

    def note_end(record):
        remaining.discard(record["serial"])
        if not remaining:
            source.stop()

    os.fsync, remaining = unreliable_sync, set(total)
    learner = SlidingWindowLearner(
        WNNRegressor((2,)), 1000, checkpoint=folder / "learner.wnn", checkpoint_every=2
    )
    source = Stream.wnn_from_kafka("rows", settings)
    records = source.map(decode)
    records.sink(note_end)
    wanted = records.filter(lambda record: record["serial"] % 10 != 9)
    wanted.buffer(5).rate_limit(0.004).wnn_learn(learner, "y", 8, dead_letter)
    source.start()
    source.join()
