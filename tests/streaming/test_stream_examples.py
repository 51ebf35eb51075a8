import asyncio
import importlib
import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from dask_wnn import load


@pytest.fixture
def example(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    return importlib.import_module


def test_a_folder_of_csv_files_however_saved(
    example, frames, new_learner, assert_alike, tmp_path, monkeypatch, capsys
):
    folder, data, clean = tmp_path / "in[box]", frames(3), new_learner()
    folder.mkdir()
    data = [frame.round(3) for frame in data]
    data[0].to_csv(folder / "1.csv", index=False)
    data[1].iloc[:, ::-1].to_csv(folder / "2.CSV")
    (folder / "3.csv").write_text("")
    data[1].drop(columns="b").to_csv(folder / "4.csv", index=False)
    data[2].to_csv(folder / "5.csv", index=False, encoding="utf-8-sig")
    data[2].replace("yes", "Yes.").to_csv(folder / "7.csv", index=False)
    (folder / "6.tmp").write_text("half a fi")
    argv = ["", folder, "--target", "y", "--once", "--save", tmp_path / "l.wnn"]
    monkeypatch.setattr(sys, "argv", list(map(str, argv)))
    with pytest.raises(SystemExit, match="3 file"):
        example("stream_csv_folder").main()
    complaints = capsys.readouterr().err
    assert "3.csv" in complaints and "4.csv, rows 1 to 40" in complaints
    assert "'Yes.' is also spelt 'yes'" in complaints
    for frame in data:
        clean.update(frame.drop(columns="y"), frame["y"])
    assert_alike(load(tmp_path / "l.wnn"), clean)


def test_files_are_learned_as_they_arrive(example, frames, new_learner, tmp_path):
    module, learner, problems = example("stream_csv_folder"), new_learner(), []
    options = SimpleNamespace(target="y", encoding="utf-8", batch_size=25)
    paths, _ = module.watch(str(tmp_path / "*.csv"), once=False)
    module.connect(paths, learner, options, problems)
    paths.start()
    (tmp_path / "broken.csv").write_bytes(b"\xff\xfe\x00")
    for i, frame in enumerate(frames(2), 1):
        frame.to_csv(tmp_path / "part.tmp", index=False)
        (tmp_path / "part.tmp").rename(tmp_path / f"{i}.csv")
        deadline = time.monotonic() + 60
        while learner.n_rows_ < 40 * i and time.monotonic() < deadline:
            time.sleep(0.02)
    paths.stop()
    assert (learner.n_rows_, learner.n_batches_, len(problems)) == (80, 4, 1)


def test_kafka_carries_on_after_an_interrupt(example, broker, frames, tmp_path):
    module, path = example("stream_kafka"), tmp_path / "l.wnn"
    arguments = [broker.address, "rows", "--target", "y", "--checkpoint", str(path)]
    options = module.parse([*arguments, "--batch-size", "20", "--timeout", "0.05"])

    async def interrupt_at(n_rows):
        model = module.WNNClassifier(random_state=0)
        learner = module.SlidingWindowLearner(model, checkpoint=path)
        task = asyncio.create_task(module.consume(learner, options))
        async with asyncio.timeout(60):
            while learner.n_rows_ < n_rows and not task.done():
                await asyncio.sleep(0.02)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    first, second = (frame.to_dict("records") for frame in frames(2, 50))
    broker.produce([*first[:25], b"{not json", *first[25:]])
    asyncio.run(interrupt_at(50))
    assert (load(path).n_rows_, broker.committed()) == (50, 51)
    (letter,) = Path(f"{path}.rejected.jsonl").read_text().splitlines()
    assert "{not json" in json.loads(letter)["message"]
    broker.produce(second)
    asyncio.run(interrupt_at(100))
    assert (load(path).n_rows_, broker.committed()) == (100, 101)
