"""Matrix products and transposition.

BLAS rounds differently with the thread count and the matrix shape. Here every
element is one chain of multiply-adds in a fixed order, so a row's result does
not depend on the other rows, the threads or the vector width.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .compile import inlined, step
from .simd import (
    FLOAT,
    HAS_AVX512,
    Pointer,
    broadcast,
    fetch,
    instruction,
    multiply_add,
    never_inline,
    pointer,
    read,
    shuffle,
    write,
)

# The largest block keeps 24 of 32 AVX-512 registers, or 12 of 16 AVX ones, busy.
_WIDTHS = (64, 32, 16) if HAS_AVX512 else (16, 8)
_HEIGHTS = (6, 5, 4, 3, 2, 1)
_WIDEST, _NARROWEST = _WIDTHS[0], _WIDTHS[-1]
_ROW_WIDTH = 64  # One row of sums needs this many to hide their latency.
_SHAPES = sorted({(h, w) for h in _HEIGHTS for w in _WIDTHS} | {(1, _ROW_WIDTH)})
_DEPTH = 256  # Rows of the right factor that stay in the first-level cache.
BAND = 32  # Rows that ``multiply_column`` sums at once, to hide the latency.

_INDEX = types.intp


@instruction(
    types.void,
    _INDEX,
    _INDEX,
    _INDEX,
    pointer,
    _INDEX,
    _INDEX,
    pointer,
    _INDEX,
    pointer,
    _INDEX,
    types.boolean,
)
def _multiply_block(builder: Any, height: Any, width: Any, *arguments: Any) -> None:
    """Multiply one block of a shape in ``_SHAPES``, its sums in registers."""
    done = builder.append_basic_block("done")
    index = height.type
    switch = builder.switch(builder.add(builder.shl(width, index(3)), height), done)
    for rows, columns in _SHAPES:
        case = builder.append_basic_block(f"block{rows}x{columns}")
        switch.add_case(index(columns * 8 + rows), case)
        builder.position_at_end(case)
        _emit_block(builder, rows, columns, *arguments)
        builder.branch(done)
    builder.position_at_end(done)


def _emit_block(builder: Any, height: int, width: int, *arguments: Any) -> None:
    depth, a, a_row_stride, a_column_stride, b, b_stride, c, c_stride, add = arguments
    kind = ir.VectorType(FLOAT, width)

    def move(base: ir.Value, count: Any, stride: ir.Value) -> ir.Value:
        return builder.gep(base, [builder.mul(stride, count)])

    rows = [depth.type(row) for row in range(height)]
    sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in rows]
    targets = [move(c, row, c_stride) for row in rows]
    for target in targets:
        fetch(builder, target, to_write=True)
    with cgutils.for_range(builder, depth) as loop:
        right = read(builder, move(b, loop.index, b_stride), kind)
        column = move(a, loop.index, a_column_stride)
        for row, slot in zip(rows, sums, strict=True):
            left = broadcast(
                builder, builder.load(move(column, row, a_row_stride)), width
            )
            builder.store(multiply_add(builder, left, right, builder.load(slot)), slot)
    with builder.if_then(add):
        for target, slot in zip(targets, sums, strict=True):
            value = builder.fadd(builder.load(slot), read(builder, target, kind))
            builder.store(value, slot)
    for target, slot in zip(targets, sums, strict=True):
        write(builder, target, builder.load(slot))


@inlined
def _next_depth(left: int) -> int:
    return left if left < _DEPTH + _DEPTH // 4 else _DEPTH


@step
def multiply(
    m: int,
    n: int,
    k: int,
    a: Pointer,
    a_row_stride: int,
    a_column_stride: int,
    b: Pointer,
    b_stride: int,
    c: Pointer,
    c_stride: int,
    add: bool,
) -> None:
    """Set C (m, n) to A (m, k) B (k, n), or add that to it.

    Strides are in floats, between rows unless they are named for columns.
    Rows of B and C must have room for n rounded up to whole vectors.
    """
    never_inline()
    inner = 0
    while inner < k:
        depth = _next_depth(k - inner)
        column = 0
        while column < n:
            width = _WIDEST
            while width > _NARROWEST and width - _NARROWEST >= n - column:
                width >>= 1
            if m == 1 and n - column >= _ROW_WIDTH:
                width = _ROW_WIDTH
            row = 0
            while row < m:
                left = m - row
                # Low blocks wait on their sums, so the last rows are shared out.
                height = left if left <= 6 else 5 if left < 30 and left % 6 else 6
                if 6 < left < 10:
                    height = 4
                _multiply_block(
                    height,
                    width,
                    depth,
                    a + (row * a_row_stride + inner * a_column_stride),
                    a_row_stride,
                    a_column_stride,
                    b + (inner * b_stride + column),
                    b_stride,
                    c + (row * c_stride + column),
                    c_stride,
                    add or inner > 0,
                )
                row += height
            column += width
        inner += depth


def _at(builder: Any, base: Any, stride: Any, row: int, column: int = 0) -> ir.Value:
    index = stride.type
    offset = builder.add(builder.mul(stride, index(row)), index(column))
    return builder.gep(base, [offset])


def _read_columns(builder: Any, source: ir.Value, stride: ir.Value) -> list:
    """Emit four columns of eight rows: join rows four apart, then interleave twice."""
    quarter = ir.VectorType(FLOAT, 4)
    low, high = [0, 8, 1, 9, 4, 12, 5, 13], [2, 10, 3, 11, 6, 14, 7, 15]
    parts = [read(builder, _at(builder, source, stride, i), quarter) for i in range(8)]
    rows = [shuffle(builder, parts[i], parts[i + 4], range(8)) for i in range(4)]
    for _ in range(2):
        rows = [
            shuffle(builder, rows[i], rows[i + 2], lanes)
            for i in range(2)
            for lanes in (low, high)
        ]
    return rows


@instruction(types.void, _INDEX, pointer, _INDEX, pointer, _INDEX, pointer)
def _multiply_band(builder: Any, depth: Any, *arguments: Any) -> None:
    """Multiply ``BAND`` rows of A by a column, and write the sums side by side."""
    a, a_stride, b, b_stride, results = arguments
    index, kind = depth.type, ir.VectorType(FLOAT, 8)
    sums = [cgutils.alloca_once_value(builder, kind(None)) for _ in range(BAND // 8)]
    with cgutils.for_range_slice(builder, index(0), depth, index(4)) as (first, _):
        factors = []
        for i in range(4):
            row = builder.add(first, index(i))
            value = builder.load(builder.gep(b, [builder.mul(row, b_stride)]))
            value = builder.select(
                builder.icmp_signed("<", row, depth), value, FLOAT(0)
            )
            factors.append(broadcast(builder, value, 8))
        for i, slot in enumerate(sums):
            corner = _at(builder, builder.gep(a, [first]), a_stride, 8 * i)
            summed = builder.load(slot)
            columns = _read_columns(builder, corner, a_stride)
            for column, factor in zip(columns, factors, strict=True):
                summed = multiply_add(builder, column, factor, summed)
            builder.store(summed, slot)
    for i, slot in enumerate(sums):
        write(builder, builder.gep(results, [index(8 * i)]), builder.load(slot))


@step
def multiply_column(
    m: int,
    k: int,
    a: Pointer,
    a_stride: int,
    b: Pointer,
    c: Pointer,
    stride: int,
    add: bool,
    spare: Pointer,
) -> None:
    """Give one column of ``multiply``, bit for bit, with vectors down the rows of A.

    A needs ``BAND`` rows or more, and ``spare`` room for that many floats. Rows of A,
    and the column of B, must have room for k rounded up to four.
    """
    never_inline()
    for row in range(0, m, BAND):
        first, inner = row if row + BAND <= m else m - BAND, 0
        while inner < k:
            depth, corner = _next_depth(k - inner), a + (first * a_stride + inner)
            _multiply_band(depth, corner, a_stride, b + inner * stride, stride, spare)
            for i in range(row, first + BAND):
                summed = spare[i - first]
                c[i * stride] = summed + c[i * stride] if add or inner else summed
            inner += depth


@instruction(types.void, pointer, _INDEX, pointer, _INDEX)
def _transpose_square(
    builder: Any, source: Any, source_stride: Any, target: Any, target_stride: Any
) -> None:
    """Transpose 8 x 8 floats."""
    for first in 0, 4:
        corner = _at(builder, source, source_stride, 0, first)
        for i, value in enumerate(_read_columns(builder, corner, source_stride)):
            write(builder, _at(builder, target, target_stride, first + i), value)


@step
def transpose(
    m: int,
    n: int,
    source: Pointer,
    source_stride: int,
    target: Pointer,
    target_stride: int,
) -> None:
    """Write the (m, n) source, transposed; both sizes are rounded up to 8."""
    never_inline()
    for top in range(0, m, 16):  # So that cache lines are written whole.
        for column in range(0, n, 8):
            for row in range(top, top + 16 if top + 16 < m else m, 8):
                _transpose_square(
                    source + (row * source_stride + column),
                    source_stride,
                    target + (column * target_stride + row),
                    target_stride,
                )
