"""Learn from CSV files as they arrive in a folder.

    python stream_csv_folder.py inbox/ --target label          # until Ctrl-C
    python stream_csv_folder.py inbox/ --target price --task regression --once

Files are taken once each, in the order of their names, and are never changed.
Write a file under another name, such as part.tmp, and rename it when it is whole.
"""

import argparse
import glob
import sys
import threading
from contextlib import suppress
from pathlib import Path

from quickstart import read_csv, run
from streamz import Stream

from dask_wnn import WNNClassifier, WNNRegressor, save
from dask_wnn.streaming import SlidingWindowLearner

TASKS = {"classification": WNNClassifier, "regression": WNNRegressor}


def require_one_spelling(column, labels):
    """Refuse "High" or "high." beside "high", which would become another class."""
    found = dict(labels)
    for label in column.unique() if column.dtype.kind == "O" else ():
        first = found.setdefault(str(label).casefold().rstrip("."), label)
        if first != label:
            raise ValueError(f"the label {label!r} is also spelt {first!r}; use one.")
    labels.update(found)


def connect(paths, learner, options, problems):
    """Build the pipeline under a stream of paths, and give its learning node."""

    labels = {}

    def complain(path, error):
        problems.append(error)
        hint = "; pass --encoding" if isinstance(error, UnicodeError) else ""
        print(f"Set aside, from {path}: {error}{hint}", file=sys.stderr, flush=True)

    def read(path):
        # An exception in a map would end the source, so none may escape.
        try:
            frame = read_csv(Path(path), options.target, options.encoding)
            require_one_spelling(frame[options.target], labels)
        except Exception as error:
            complain(path, error)
            return []
        frame.attrs["path"], size = path, options.batch_size
        return [frame[start : start + size] for start in range(0, len(frame), size)]

    def set_aside(frame, error):
        rows = f"rows {frame.index[0] + 1} to {frame.index[-1] + 1}"
        complain(f"{frame.attrs['path']}, {rows}", error)

    batches = paths.map(read).filter(len).flatten()
    node = batches.wnn_learn(learner, target=options.target, on_error=set_aside)
    node.sink(report)
    return node


def report(result):
    scores = ", ".join(f"{k} {v:.4g}" for k, v in result.cumulative.items())
    print(f"Batch {result.batch}, {result.n_rows} rows. So far: {scores}", flush=True)


def watch(pattern, once):
    """Give a stream of paths, and a function that runs it."""
    if once:
        paths = Stream()
        return paths, lambda: [*map(paths.emit, sorted(glob.glob(pattern)))]
    paths = Stream.filenames(pattern, poll_interval=0.2)

    def until_interrupted():
        paths.start()
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
        paths.stop()

    return paths, until_interrupted


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folder", type=Path)
    add("--target", default="target", help="the column to predict (default: target)")
    add("--task", choices=TASKS, default="classification")
    add("--batch-size", type=int, default=50, help="rows (default: 50)")
    add("--encoding", default="utf-8-sig", help="of the files (default: UTF-8)")
    add("--once", action="store_true", help="learn the files that are there, and stop")
    add("--save", type=Path, metavar="FILE", help="a new file for the learner")
    options = parser.parse_args()
    if not options.folder.is_dir():
        parser.error(f"{options.folder} is not a folder")
    if options.batch_size < 1:
        parser.error("--batch-size must be at least 1")
    if options.save and (options.save.exists() or not options.save.parent.is_dir()):
        parser.error(f"--save needs a new file in an existing folder: {options.save}")

    learner = SlidingWindowLearner(TASKS[options.task](random_state=0))
    pattern = str(Path(glob.escape(str(options.folder)), "*.[cC][sS][vV]"))
    (paths, start), problems = watch(pattern, options.once), []
    node = connect(paths, learner, options, problems)
    start()
    node.close()
    print(f"Learned {learner.n_rows_} rows in {learner.n_batches_} batches.")
    if options.save:
        save(learner, options.save)
    if problems:
        sys.exit(f"error: {len(problems)} file(s) or batch(es) were set aside.")


if __name__ == "__main__":
    run(main)
