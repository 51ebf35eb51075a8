"""The papers' experiments: the examples, run on the real sets nearest to theirs.

Each job has one core, and the speed-up table is measured afterwards, alone.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ..harness.processes import on_each_core

EXAMPLES = Path(__file__).parents[2] / "examples"
# The longest come first, so that the cores finish together.
JOBS = [
    ("mnist_ensemble", "mnist.npz", "--members=4", "--passes=5"),
    ("gas_sensors", "air_quality_co.parquet", "--only=errors", "--passes=1000"),
    ("gas_sensors", "gas_drift_conc.parquet", "--only=errors", "--passes=1000"),
    ("gene_expression", "prostate_ge.npz", "--repeats=2"),
    ("gene_expression", "tox_171.npz", "--repeats=2"),
    ("gene_expression", "arcene.npz", "--repeats=2"),
    ("gene_expression", "basehock.npz", "--repeats=1"),
    ("knn_versus_mlp", "magic.parquet"),
    ("knn_versus_mlp", "letter.parquet"),
    ("nowcasting", "air_quality_co.parquet"),
    ("nowcasting", "bike_hourly.parquet"),
    ("nowcasting", "beijing_pm25.parquet"),
]


def run(settings):
    jobs = [
        (script, settings.data / file, *options)
        for script, file, *options in settings.pick(JOBS, JOBS[1:4:2])
    ]
    results = on_each_core(run_example, [(job, settings.quick) for job in jobs])
    results.append(run_example(("gas_sensors", "--only=speed-up"), settings.quick))
    tables = {}
    for result in results:
        for name, lines in result.items():
            tables.setdefault(name, lines[:2]).extend(lines[2:])
    for name, lines in tables.items():
        text = "\n".join(lines) + "\n"
        (settings.out / f"papers-{name}.md").write_text(text, encoding="utf-8")
        print(f"\npapers-{name}\n\n{text}", flush=True)


def run_example(job, quick):
    """Give the lines of each Markdown table that an example writes."""
    script, *arguments = job
    with TemporaryDirectory() as out:
        command = [sys.executable, EXAMPLES / f"{script}.py", *arguments, "--out", out]
        subprocess.run(
            command + ["--quick"] * quick, check=True, stdout=subprocess.DEVNULL
        )
        return {
            path.stem: path.read_text(encoding="utf-8").splitlines()
            for path in sorted(Path(out).glob("*.md"))
        }
