"""Branch-free elementary functions on vectors, each good to about 1e-6."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial

from .compile import inlined
from .simd import (
    Vector,
    add_bits,
    at_least,
    instruction,
    multiply_add,
    shift_bits,
    subtract_bits,
    vector,
)

# Adding this rounds a float to a whole number, and leaves that in its low bits.
_ROUNDER = 1.5 * 2.0**23
_LOG_2 = float(np.log(2.0))


def polynomial(coefficients: Sequence[float]) -> Callable:
    """Make a polynomial for compiled code; the constant term comes first."""
    rounded = np.array(coefficients[::-1], np.float32).tolist()

    @instruction(vector, vector)
    def horner(builder: Any, x: ir.Value) -> ir.Value:
        value, *rest = (x.type([c] * x.type.count) for c in rounded)
        for coefficient in rest:
            value = multiply_add(builder, value, x, coefficient)
        return value

    return horner


def _interpolate(function: Callable, degree: int, low: float, high: float) -> Callable:
    fitted = Chebyshev.interpolate(function, degree, domain=[low, high])
    return polynomial([*fitted.convert(kind=Polynomial).coef])


_exp2 = _interpolate(np.exp2, 5, -0.5, 0.5)
_log_ratio = _interpolate(lambda s: 2 * np.arctanh(s**0.5) / s**0.5, 4, 0, 1 / 9)


@inlined
def exp(x: Vector, factor: float) -> Vector:
    """Give e^(factor x), which must be under 1e38; it levels off at 1e-18."""
    power = at_least(x * (factor / _LOG_2), -60.0)
    rounded = power + _ROUNDER
    return add_bits(_exp2(power - (rounded - _ROUNDER)), shift_bits(rounded, 23, 0))


@inlined
def log(x: Vector) -> Vector:
    """Give the natural logarithm of x, which must be at least 1."""
    exponent = shift_bits(subtract_bits(x, 1.0), 0, 23)
    mantissa = subtract_bits(x, shift_bits(exponent, 23, 0))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    whole = add_bits(exponent, _ROUNDER) - _ROUNDER
    return whole * _LOG_2 + ratio * _log_ratio(ratio * ratio)


# Taking half the bits of x from these guesses 1 / sqrt(x) up to a factor. The three
# constants are Jan Kadlec's, and give the least greatest error after one step.
_ROOT_GUESS = float(np.int32(0x5F1FFFF9).view(np.float32))


@inlined
def over_root(numerator: Vector, x: Vector) -> Vector:
    """Give numerator / sqrt(x) for positive x, to a relative error of 7e-4."""
    root = subtract_bits(_ROOT_GUESS, shift_bits(x, 0, 1))
    return (numerator * 0.703952253) * root * (2.38924456 - (x * root) * root)
