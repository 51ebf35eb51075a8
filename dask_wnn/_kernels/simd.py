"""A vector of 16 floats, and a bare pointer, as numba types.

numba's auto-vectoriser has no maths library and stops at 256 bits, so kernels
spell their vectors out. LLVM maps each to one AVX-512 register, two AVX
registers or four SSE or NEON registers. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
)

LANES = 16

CPU_FEATURES = config.CPU_FEATURES  # type: ignore[attr-defined]
if CPU_FEATURES is None:
    CPU_FEATURES = binding.get_host_cpu_features().flatten()
HAS_AVX512 = "+avx512f" in CPU_FEATURES
# A bundle is several vectors that go through each operation together. Their chains
# of dependent operations then overlap, so as many as fit in registers run faster.
BUNDLE = 4 if HAS_AVX512 else 2

FLOAT, INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)
_BYTES = ir.IntType(8).as_pointer()

Vector = Any  # In annotations: these exist in compiled code only.
Pointer = Any


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        super().__init__(f"dask_wnn.Vector{lanes}")
        self.lanes = lanes


class _PointerType(types.CPointer):
    pass


vector, bundle = _VectorType(LANES), _VectorType(BUNDLE * LANES)
pointer = _PointerType(types.float32)
register_model(_PointerType)(models.PointerModel)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(FLOAT, kind.lanes))


def shuffle(builder: Any, a: ir.Value, b: ir.Value, lanes: Sequence[int]) -> ir.Value:
    """Emit a pick of lanes from ``a`` followed by ``b``."""
    mask = ir.Constant(ir.VectorType(INT, len(lanes)), list(lanes))
    return builder.shuffle_vector(a, b, mask)


def broadcast(builder: Any, scalar: ir.Value, width: int = LANES) -> ir.Value:
    """Emit a vector that holds ``scalar`` in every lane."""
    empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
    first = builder.insert_element(empty, scalar, INT(0))
    return shuffle(builder, first, empty, [0] * width)


def call(builder: Any, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call of an LLVM intrinsic."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, arguments)


def fetch(builder: Any, address: ir.Value, to_write: bool = False) -> None:
    """Emit a prefetch. Names and casts here suit typed and opaque pointers alike."""
    arguments = builder.bitcast(address, _BYTES), INT(int(to_write)), INT(3), INT(1)
    call(builder, "llvm.prefetch.p0i8", ir.VoidType(), *arguments)


def read(builder: Any, address: ir.Value, kind: ir.Type) -> ir.Value:
    """Emit a load that assumes no alignment."""
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def write(builder: Any, address: ir.Value, value: ir.Value) -> None:
    """Emit a store that assumes no alignment."""
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


def instruction(result: types.Type, *parameters: types.Type) -> Callable:
    """Turn ``emit(builder, *values)`` into a function for compiled code.

    A number given for a vector parameter fills every lane, and a bundle makes the
    other vectors and the result bundles.
    """

    def decorate(emit: Callable) -> Callable:
        def function(*arguments: Any) -> Any:
            raise TypeError(f"{emit.__name__} runs in compiled code only.")

        function.__name__, function.__doc__ = emit.__name__, emit.__doc__
        _register(function, result, parameters, emit)
        return function

    return decorate


def _register(
    function: Callable,
    result: types.Type,
    parameters: tuple,
    emit: Callable,
    needs: types.Type | None = None,
) -> None:
    def widen(kind: types.Type, given: tuple) -> Any:
        return bundle if kind == vector and bundle in given else kind

    def typer(*given: types.Type) -> types.Type | None:
        fits = needs is None or widen(needs, given) in given
        return widen(result, given) if fits else None

    def lower(context: Any, builder: Any, signature: Any, values: tuple) -> ir.Value:
        def convert(value: ir.Value, given: types.Type, wanted: types.Type) -> ir.Value:
            kind = widen(wanted, signature.args)
            if wanted == vector and given != kind:
                number = convert(value, given, types.float32)
                return broadcast(builder, number, kind.lanes)
            return context.cast(builder, value, given, kind)

        emitted = emit(
            builder, *map(convert, values, signature.args, parameters, strict=True)
        )
        return context.get_dummy_value() if result == types.void else emitted

    names = [f"argument_{i}" for i in range(len(parameters))]
    typer.__signature__ = Signature(  # type: ignore[attr-defined]
        [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    )
    type_callable(function)(lambda context: typer)
    if needs is None:
        lower_builtin(function, types.VarArg(types.Any))(lower)
    elif needs == pointer:
        lower_builtin(function, _PointerType, types.Integer)(lower)
    else:
        for left, right in (_VectorType, types.Any), (types.Number, _VectorType):
            lower_builtin(function, left, right)(lower)


def multiply_add(builder: Any, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
    """Emit a b + c, rounded once where the CPU can."""
    return call(builder, f"llvm.fmuladd.v{a.type.count}f32", a.type, a, b, c)


def _is_product(value: ir.Value) -> bool:
    return getattr(value, "opname", None) == "fmul"


def _add(builder: Any, a: ir.Value, b: ir.Value) -> ir.Value:
    """Emit a + b, fused with a product that is written as one of them.

    Left to choose, LLVM fuses other pairs in fresh code than in cached code, and
    a process that has just compiled would train another model than its workers.
    """
    if _is_product(b):
        return multiply_add(builder, b.operands[0], b.operands[1], a)
    return _add(builder, b, a) if _is_product(a) else builder.fadd(a, b)


def _subtract(builder: Any, a: ir.Value, b: ir.Value) -> ir.Value:
    if _is_product(b):
        return multiply_add(builder, builder.fneg(b.operands[0]), b.operands[1], a)
    return _add(builder, a, builder.fneg(b))


for _emit, _operators in (
    (_add, (operator.add, operator.iadd)),
    (_subtract, (operator.sub, operator.isub)),
    (ir.IRBuilder.fmul, (operator.mul, operator.imul)),
    (ir.IRBuilder.fdiv, (operator.truediv, operator.itruediv)),
):
    for _operator in _operators:
        _register(_operator, vector, (vector, vector), _emit, vector)

_register(
    operator.add,
    pointer,
    (pointer, types.intp),
    lambda builder, base, offset: builder.gep(base, [offset]),
    pointer,
)


def _bits(builder: Any, value: ir.Value) -> ir.Value:
    return builder.bitcast(value, ir.VectorType(INT, value.type.count))


def _join(builder: Any, parts: list) -> ir.Value:
    while len(parts) > 1:
        lanes = range(2 * parts[0].type.count)
        pairs = zip(parts[::2], parts[1::2], strict=True)
        parts = [shuffle(builder, a, b, lanes) for a, b in pairs]
    return parts[0]


def _rows(builder: Any, address: ir.Value, stride: ir.Value) -> list:
    offsets = (builder.mul(stride, stride.type(i)) for i in range(BUNDLE))
    return [builder.gep(address, [offset]) for offset in offsets]


def _first_lanes(builder: Any, count: ir.Value) -> ir.Value:
    lanes = ir.Constant(_INTS, list(range(LANES)))
    return builder.icmp_signed("<", lanes, broadcast(builder, count))


@intrinsic
def _start_of(typing_context: Any, array: types.Array) -> tuple:
    """Point at an array's data, which the caller must keep alive."""

    def emit(context: Any, builder: Any, signature: Any, values: tuple) -> ir.Value:
        data = context.make_array(array)(context, builder, values[0]).data
        return builder.bitcast(data, FLOAT.as_pointer())

    return pointer(array), emit


@intrinsic
def _items_of(typing_context: Any, array: types.Array) -> tuple:
    """Point at an array's items, to index them with no test for a negative index."""

    def emit(context: Any, builder: Any, signature: Any, values: tuple) -> ir.Value:
        return context.make_array(array)(context, builder, values[0]).data

    return types.CPointer(array.dtype)(array), emit


start_of: Any = _start_of
items_of: Any = _items_of


@instruction(pointer, pointer)
def next_line(builder: Any, address: ir.Value) -> ir.Value:
    """Move on to the start of a cache line, by fewer than ``LANES`` floats."""
    number = builder.ptrtoint(address, ir.IntType(64))
    gap = builder.and_(builder.neg(number), number.type(4 * LANES - 1))
    return builder.gep(address, [builder.lshr(gap, number.type(2))])


@instruction(vector, vector)
def splat(builder: Any, value: ir.Value) -> ir.Value:
    """Fill every lane with a number."""
    return value


@instruction(vector, pointer)
def load(builder: Any, address: ir.Value) -> ir.Value:
    """Read 16 floats."""
    return read(builder, address, _FLOATS)


@instruction(vector, pointer, types.int32)
def load_first(builder: Any, address: ir.Value, count: ir.Value) -> ir.Value:
    """Read at most ``count`` floats; the other lanes are zero."""
    source = builder.bitcast(address, _FLOATS.as_pointer())
    mask = _first_lanes(builder, count)
    name = f"llvm.masked.load.v{LANES}f32.p0v{LANES}f32"
    return call(builder, name, _FLOATS, source, INT(4), mask, _FLOATS(None))


@instruction(types.void, pointer, vector)
def store(builder: Any, address: ir.Value, value: ir.Value) -> None:
    """Write 16 floats."""
    write(builder, address, value)


@instruction(bundle, pointer, types.intp)
def load_bundle(builder: Any, address: ir.Value, stride: ir.Value) -> ir.Value:
    """Read vectors that lie ``stride`` floats apart."""
    places = _rows(builder, address, stride)
    return _join(builder, [read(builder, at, _FLOATS) for at in places])


@instruction(bundle, pointer)
def splat_bundle(builder: Any, address: ir.Value) -> ir.Value:
    """Fill each vector with one of consecutive numbers."""
    places = _rows(builder, address, INT(1))
    return _join(builder, [broadcast(builder, builder.load(at)) for at in places])


@instruction(types.void, pointer, types.intp, bundle)
def store_bundle(builder: Any, address: ir.Value, stride: Any, value: Any) -> None:
    """Write vectors ``stride`` floats apart."""
    for i, at in enumerate(_rows(builder, address, stride)):
        lanes = range(i * LANES, (i + 1) * LANES)
        write(builder, at, shuffle(builder, value, value, lanes))


@instruction(vector, vector, types.int32)
def keep_first(builder: Any, value: ir.Value, count: ir.Value) -> ir.Value:
    """Zero all lanes after the first ``count``."""
    return builder.select(_first_lanes(builder, count), value, _FLOATS(None))


@instruction(vector, vector, vector, vector, vector)
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> ir.Value:
    """Give ``then`` where a < b, and ``otherwise`` elsewhere, NaN included."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@instruction(types.boolean, vector, vector)
def all_less(builder: Any, a: ir.Value, b: ir.Value) -> ir.Value:
    """Tell whether a < b in every lane; NaN is not less."""
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(LANES))
    return builder.icmp_signed("==", bits, bits.type(-1))


@instruction(vector, vector, vector)
def at_least(builder: Any, value: ir.Value, bound: ir.Value) -> ir.Value:
    """Raise ``value`` to ``bound``; NaN stays NaN."""
    return builder.select(builder.fcmp_ordered(">", bound, value), bound, value)


@instruction(vector, vector, vector)
def at_most(builder: Any, value: ir.Value, bound: ir.Value) -> ir.Value:
    """Lower ``value`` to ``bound``; NaN stays NaN."""
    return builder.select(builder.fcmp_ordered("<", bound, value), bound, value)


@instruction(vector, vector)
def magnitude(builder: Any, value: ir.Value) -> ir.Value:
    """Drop the sign."""
    return call(builder, f"llvm.fabs.v{LANES}f32", _FLOATS, value)


@instruction(types.float32, vector)
def total(builder: Any, value: ir.Value) -> ir.Value:
    """Sum the lanes, in the same order on every CPU."""
    for half in 8, 4, 2, 1:
        low = shuffle(builder, value, value, range(half))
        value = builder.fadd(low, shuffle(builder, value, value, range(half, 2 * half)))
    return builder.extract_element(value, INT(0))


@instruction(vector, vector, types.int32, types.int32)
def shift_bits(builder: Any, value: ir.Value, left: Any, right: Any) -> ir.Value:
    """Shift each lane's bit pattern left, then right."""
    left, right = (broadcast(builder, n, value.type.count) for n in (left, right))
    bits = builder.lshr(builder.shl(_bits(builder, value), left), right)
    return builder.bitcast(bits, value.type)


@instruction(vector, vector, vector)
def add_bits(builder: Any, a: ir.Value, b: ir.Value) -> ir.Value:
    """Add bit patterns as integers."""
    return builder.bitcast(builder.add(_bits(builder, a), _bits(builder, b)), a.type)


@instruction(vector, vector, vector)
def subtract_bits(builder: Any, a: ir.Value, b: ir.Value) -> ir.Value:
    """Subtract bit patterns as integers."""
    return builder.bitcast(builder.sub(_bits(builder, a), _bits(builder, b)), a.type)


@instruction(types.void, pointer)
def prefetch(builder: Any, address: ir.Value) -> None:
    """Ask for a cache line; any address is safe."""
    fetch(builder, address)


@instruction(types.void)
def never_inline(builder: Any) -> None:
    """Keep the calling step out of line, since each copy is compiled anew."""
    builder.function.attributes.add("noinline")


@instruction(types.void)
def never_unroll(builder: Any) -> None:
    """Leave the calling function's loops as written, which shortens its compilation."""
    builder.function.attributes.add("optsize")


FLUSH_DENORMALS = 0x9FC0


@instruction(types.int32, types.int32)
def swap_float_mode(builder: Any, mode: ir.Value) -> ir.Value:
    """Set this thread's x86 float mode, and return the old one.

    Moments of idle weights decay into denormals, which x86 handles slowly.
    """
    if not builder.module.triple.startswith("x86_64"):
        return mode
    slot = cgutils.alloca_once(builder, INT)
    call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), builder.bitcast(slot, _BYTES))
    previous = builder.load(slot)
    builder.store(mode, slot)
    call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), builder.bitcast(slot, _BYTES))
    return previous
