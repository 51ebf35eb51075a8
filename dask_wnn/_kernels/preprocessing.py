"""Kernels that read raw values, and that shuffle."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32, float64, from_dtype, int32, int64, uint64
from numba.extending import intrinsic

from .compile import inlined, kernel, reads, writes
from .layout import record
from .math import log
from .simd import (
    FLOAT,
    INT,
    LANES,
    all_less,
    at_least,
    at_most,
    broadcast,
    if_less,
    load_first,
    magnitude,
    prefetch,
    read,
    start_of,
    store,
    vector,
)

INPUT = record("source", "centre gain knee reach fill shift low high")
MARK = record("source target", "low high value")
TREND = record("source", "low high down up horizon outlier")
GRID = record("source size", "low step")
LOOK_UP = record("index target start size width")
_ANY_FLOATS = reads(float32, 2, "A"), reads(float64, 2, "A")
_GOLDEN, _STIR = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)
LIMIT = 1e30  # Larger inputs would overflow float32.


@inlined
def _scramble(bits: Any) -> Any:
    bits = (bits ^ (bits >> _HALF)) * _STIR
    bits = (bits ^ (bits >> _HALF)) * _STIR
    return bits ^ (bits >> _HALF)


@kernel(*((values, writes(float64, 2), writes(uint64)) for values in _ANY_FLOATS))
def scan(values: np.ndarray, extremes: np.ndarray, hashes: np.ndarray) -> None:
    """Hash each row of ``values`` by value, and tally each column.

    ``extremes`` (columns, 3) is updated with the least value, the greatest, and
    the count of NaN.
    """
    for row in range(values.shape[0]):
        digest, key = np.uint64(0), _GOLDEN
        for j in range(values.shape[1]):
            value = np.float64(values[row, j]) + 0.0  # Turns -0.0 into 0.0.
            key += _GOLDEN
            if value != value:
                extremes[j, 2] += 1
                digest += key
                continue
            if value < extremes[j, 0]:
                extremes[j, 0] = value
            if value > extremes[j, 1]:
                extremes[j, 1] = value
            bits = np.float64(value).view(np.uint64)
            bits = (bits ^ (bits >> _HALF) ^ key) * _STIR
            digest += bits ^ (bits >> _HALF)
        hashes[row] = _scramble(digest)


@intrinsic
def _load_scaled(
    typing_context: Any, array: Any, row: Any, column: Any, centre: Any, gain: Any
) -> tuple:
    """Give (x - centre) * gain, in float64, for 16 rows of a column.

    Past the last row, that row is repeated.
    """

    def emit(context: Any, builder: Any, signature: Any, values: tuple) -> ir.Value:
        view = context.make_array(array)(context, builder, values[0])
        row, column, centre, gain = values[1:]
        index = row.type
        down, across = (builder.extract_value(view.strides, axis) for axis in (0, 1))
        left = builder.sub(builder.extract_value(view.shape, 0), row)
        start = builder.gep(
            builder.bitcast(view.data, ir.IntType(8).as_pointer()),
            [builder.add(builder.mul(row, down), builder.mul(column, across))],
        )
        element = context.get_value_type(array.dtype)
        kind = ir.VectorType(element, LANES)

        def gather(lanes: list) -> ir.Value:
            result = ir.Constant(kind, ir.Undefined)
            for lane, source in enumerate(lanes):
                at = builder.gep(start, [builder.mul(source, down)])
                item = read(builder, at, element)
                result = builder.insert_element(result, item, INT(lane))
            return result

        lanes, last = [index(i) for i in range(LANES)], builder.sub(left, index(1))
        whole = builder.icmp_signed(">=", left, index(LANES))
        arrivals = []
        with builder.if_else(whole, likely=True) as (full, partial):
            with full:
                packed = builder.icmp_signed("==", down, view.itemsize)
                done = builder.append_basic_block()
                with builder.if_then(packed):
                    arrivals.append((read(builder, start, kind), builder.block))
                    builder.branch(done)
                arrivals.append((gather(lanes), builder.block))
                builder.branch(done)
            with partial:
                within = [builder.icmp_signed("<", lane, left) for lane in lanes]
                picks = map(builder.select, within, lanes, [last] * LANES, strict=True)
                arrivals.append((gather(list(picks)), builder.block))
                builder.branch(done)
        builder.unreachable()
        builder.position_at_end(done)
        raw = builder.phi(kind)
        for value, block in arrivals:
            raw.add_incoming(value, block)
        if element == FLOAT:
            raw = builder.fpext(raw, ir.VectorType(ir.DoubleType(), LANES))
        centred = builder.fsub(raw, broadcast(builder, centre))
        scaled = builder.fmul(centred, broadcast(builder, gain))
        return builder.fptrunc(scaled, ir.VectorType(FLOAT, LANES))

    return vector(array, int64, int64, float64, float64), emit


load_scaled: Any = _load_scaled


@kernel(
    *((values, reads(from_dtype(INPUT)), writes(float32, 2)) for values in _ANY_FLOATS)
)
def standardise(values: np.ndarray, inputs: np.ndarray, columns: np.ndarray) -> bool:
    """Fill ``columns`` (inputs, rows in whole vectors) from ``values`` (rows, any).

    An input is z = (x - centre) gain up to |z| = knee. Beyond, its size is
    knee + reach log(1 + (|z| - knee) / reach). NaN gives ``fill``. Last,
    ``shift`` is subtracted, and the result is clipped to [low, high]. Returns
    whether any |z| reached ``LIMIT``, as infinity does.
    """
    extreme = False
    down, across = values.strides
    height = 4 * LANES if down > across else 256 * LANES  # Memory is read in order.
    for block in range(0, values.shape[0], height):
        stop = block + height
        stop = stop if stop < values.shape[0] else values.shape[0]
        for i in range(len(inputs)):
            spec = inputs[i]
            target = start_of(columns) + i * columns.shape[1]
            knee, reach = np.float32(spec.knee), np.float32(spec.reach)
            low, high = np.float32(spec.low), np.float32(spec.high)
            source, centre, gain = spec.source, spec.centre, spec.gain
            shift = np.float32(spec.shift)
            for row in range(block, stop, LANES):
                # Ask for the next block, line by line, while this one is read.
                ahead = (row + 32 * LANES) * down + source * across
                if down > across:
                    ahead = stop * down + (4 * LANES * i + row - block) * across
                for line in range(0, values.itemsize * LANES, 64):
                    prefetch(start_of(values) + ((ahead + line) >> 2))
                z = load_scaled(values, row, source, centre, gain)
                size = magnitude(z)
                if not all_less(size, knee):
                    extreme |= not all_less(if_less(0.0, size, size, 0.0), LIMIT)
                    excess = (at_most(size, LIMIT) - knee) / reach
                    bent = knee + reach * log(1.0 + if_less(0.0, excess, excess, 0.0))
                    z = if_less(knee, size, if_less(z, 0.0, 0.0 - bent, bent), z)
                    z = if_less(-1.0, size, z, spec.fill)
                store(target + row, at_most(at_least(z - shift, low), high))
    return extreme


@kernel(
    *((values, reads(from_dtype(MARK)), writes(float32, 2)) for values in _ANY_FLOATS)
)
def mark_values(values: np.ndarray, marks: np.ndarray, columns: np.ndarray) -> None:
    """Set input ``target`` to ``value`` where column ``source`` is in [low, high]."""
    for mark in marks:
        source, low, high = values[:, mark.source], mark.low, mark.high
        target, value = columns[mark.target], np.float32(mark.value)
        for row in range(len(source)):
            inside = (low <= source[row]) & (source[row] <= high)
            target[row] = value if inside else target[row]


@kernel(
    *((values, reads(from_dtype(TREND)), writes(float32, 2)) for values in _ANY_FLOATS)
)
def measure_excess(values: np.ndarray, trends: np.ndarray, columns: np.ndarray) -> None:
    """Give each trend's signed distance beyond [low, high], times ``down`` or ``up``.

    It counts for at most ``horizon``, and for nothing from ``outlier`` on or if NaN.
    ``columns`` is (trends, rows in whole vectors).
    """
    for i in range(len(trends)):
        trend, target = trends[i], start_of(columns) + i * columns.shape[1]
        source, low, high = values[:, trend.source], trend.low, trend.high
        middle, gain = low / 2 + high / 2, 2 / (high - low)
        for first in range(0, len(source), LANES):
            store(target + first, 0.0)
            size = magnitude(load_scaled(values, first, trend.source, middle, gain))
            if all_less(if_less(0.0, size, size, 0.0), 0.999):
                continue
            for row in range(first, min(first + LANES, len(source))):
                value = np.float64(source[row])
                if value > high and value - high < trend.outlier:
                    target[row] = trend.up * min(value - high, trend.horizon)
                elif value < low and low - value < trend.outlier:
                    target[row] = -trend.down * min(low - value, trend.horizon)


@kernel((reads(float32, 2), reads(float64, 2), writes(float64, 2)))
def add_products(excess: np.ndarray, slopes: np.ndarray, outputs: np.ndarray) -> None:
    """Add the transposed, mostly zero ``excess`` times ``slopes`` to ``outputs``."""
    for first in range(0, len(outputs), LANES):
        count = min(LANES, len(outputs) - first)
        for i in range(len(slopes)):
            source = start_of(excess) + (i * excess.shape[1] + first)
            if all_less(magnitude(load_first(source, count)), 1e-37):
                continue
            for row in range(count):
                for j in range(slopes.shape[1]):
                    outputs[first + row, j] += source[row] * slopes[i, j]


@kernel(
    *((values, reads(from_dtype(GRID)), writes(float32, 2)) for values in _ANY_FLOATS)
)
def find_cells(values: np.ndarray, grids: np.ndarray, columns: np.ndarray) -> None:
    """Give floor((x - low) / step + 1.5) for each grid, or 0 if not in [0, size)."""
    for i in range(len(grids)):
        grid, target = grids[i], columns[i]
        source, low, step, size = values[:, grid.source], grid.low, grid.step, grid.size
        for row in range(len(source)):
            cell = np.floor((source[row] - low) / step + 1.5)
            target[row] = cell if 0 <= cell < size else 0


@kernel((reads(from_dtype(LOOK_UP)), reads(float32), int64, writes(float32, 2)))
def look_up(
    plans: np.ndarray, tables: np.ndarray, n_rows: int, columns: np.ndarray
) -> None:
    """Fill ``width`` inputs from ``target`` on with the table row that ``index`` names.

    A table is (size, width) from ``start`` on. An index beyond it gives zeros.
    """
    for plan in plans:
        indices = columns[plan.index]
        start = plan.start
        size = plan.size
        width = plan.width
        for j in range(width):
            target = columns[plan.target + j]
            for row in range(n_rows):
                index = np.int64(indices[row])
                target[row] = tables[start + index * width + j] if index < size else 0


@inlined
def _draw(seed: int, number: int, bound: int) -> int:
    """Give draw ``number`` of a seeded sequence, below ``bound`` (at most 2³²)."""
    bits = _scramble(np.uint64(seed) + np.uint64(number) * _GOLDEN)
    return np.int64(((bits >> _HALF) * np.uint64(bound)) >> _HALF)  # type: ignore[return-value]


@kernel((writes(float32, 2), int64))
def shuffle_rows(rows: np.ndarray, seed: int) -> None:
    """Put the rows in random order, in place."""
    width = rows.shape[1]
    for row in range(len(rows) - 1, 0, -1):
        if row > LANES:
            coming = _draw(seed, row - LANES, row - LANES + 1)
            prefetch(start_of(rows) + coming * width)
            prefetch(start_of(rows) + (coming * width + width - 1))
        other = _draw(seed, row, row + 1)
        for j in range(width):
            rows[row, j], rows[other, j] = rows[other, j], rows[row, j]


@kernel((writes(int32), int64, int64))
def shuffle_runs(order: np.ndarray, run: int, seed: int) -> None:
    """Fill ``order`` with 0, 1, 2, ... in shuffled runs of ``run`` neighbours."""
    n_runs = len(order) // run
    for i in range(n_runs):
        other = _draw(seed, i, i + 1)
        order[i] = order[other]
        order[other] = i * run
    for i in range(n_runs * run, len(order)):
        order[i] = i
    for i in range(n_runs - 1, -1, -1):
        first = order[i]
        for j in range(run):
            order[i * run + j] = first + j


@kernel((reads(float32, 2), writes(float32, 2)))
def copy_columns(columns: np.ndarray, rows: np.ndarray) -> None:
    """Write ``columns`` (columns, at least rows) into the left part of ``rows``."""
    for start in range(0, len(columns), LANES):
        count = LANES if start + LANES < len(columns) else len(columns) - start
        for row in range(len(rows)):
            source = start_of(columns) + (start * columns.shape[1] + row)
            target = start_of(rows) + (row * rows.shape[1] + start)
            for j in range(count):
                target[j] = source[j * columns.shape[1]]
