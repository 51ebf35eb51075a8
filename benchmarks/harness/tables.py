"""Write results as Markdown tables."""

import math

from tabulate import tabulate


def write_table(settings, name, rows):
    """Print a list of ``{column: value}`` rows, and write it to ``<out>/<name>.md``."""
    cells = [{column: _format(value) for column, value in row.items()} for row in rows]
    text = tabulate(cells, "keys", "github", disable_numparse=True)
    (settings.out / f"{name}.md").write_text(text + "\n", encoding="utf-8")
    print(f"\n{name}\n\n{text}", flush=True)


def duration(seconds):
    """A time with a unit that suits it."""
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if seconds * scale >= 1:
            return f"{_format(float(seconds * scale))} {unit}"
    return f"{_format(seconds * 1e6)} µs"


def _format(value):
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float):
        return value
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"
