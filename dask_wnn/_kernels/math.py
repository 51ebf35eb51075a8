"""Branch-free elementary functions on vectors, each good to about 1e-6."""

from collections.abc import Callable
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


def _polynomial(function: Callable, degree: int, low: float, high: float) -> Callable:
    """Interpolate ``function`` on an interval, for compiled code."""
    fitted = Chebyshev.interpolate(function, degree, domain=[low, high])
    coefficients = fitted.convert(kind=Polynomial).coef.astype(np.float32).tolist()

    @instruction(vector, vector)
    def horner(builder: Any, x: ir.Value) -> ir.Value:
        value, *rest = (x.type([c] * x.type.count) for c in coefficients[::-1])
        for coefficient in rest:
            value = multiply_add(builder, value, x, coefficient)
        return value

    return horner


_exp2 = _polynomial(np.exp2, 5, -0.5, 0.5)
_log_ratio = _polynomial(lambda s: 2 * np.arctanh(s**0.5) / s**0.5, 4, 0, 1 / 9)
_cos_pi = _polynomial(lambda s: np.cos(np.pi * s**0.5), 4, 0, 0.25)
_sin_pi = _polynomial(lambda s: np.pi * np.sinc(s**0.5), 3, 0, 0.25)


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


@inlined
def wave(x: Vector, frequency: float, amplitude: Vector) -> tuple[Vector, Vector]:
    """Give ``amplitude`` times the cosine, and the sine, of ``frequency * x``."""
    half_turns = x * (frequency / np.pi)
    rounded = half_turns + _ROUNDER
    rest = half_turns - (rounded - _ROUNDER)
    signed = add_bits(amplitude, shift_bits(rounded, 31, 0))
    square = rest * rest
    return signed * _cos_pi(square), (signed * rest) * _sin_pi(square)


# Halving the exponent's bits and taking them from this guesses 1/sqrt to 3.5%.
_ROOT_GUESS = float(np.int32(0x5F375A86).view(np.float32))


@inlined
def inverse_root(x: Vector) -> Vector:
    """Give 1 / sqrt(x) for positive x, to 5e-6, by two Newton steps."""
    root = subtract_bits(_ROOT_GUESS, shift_bits(x, 0, 1))
    half = x * 0.5
    root *= 1.5 - (half * root) * root
    return root * (1.5 - (half * root) * root)
