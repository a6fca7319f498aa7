"""Logarithms and powers of lanes. The C library's do not vectorise."""

import math

import numpy as np

from fuzzsweep.algorithms.kernels.compiler import inline
from fuzzsweep.algorithms.kernels.lanes import (
    Array,
    Lanes,
    binary_exponent,
    is_single,
    maximum,
    rint,
    sqrt,
    two_to,
    where,
)

# log2((1 + s) / (1 - s)) / s as a series in s**2, and 2**x as a series in x.
_LOG_SERIES = np.array([2 / math.log(2) / (2 * n + 1) for n in range(10)])
_EXP_SERIES = np.array([math.log(2) ** n / math.factorial(n) for n in range(13)])
_EXPM1_SERIES = _EXP_SERIES[1:].copy()  # (2**x - 1) / x

# Results below 2 to these powers become 0, well before subnormal numbers slow the CPU.
_SINGLE_LIMIT, _DOUBLE_LIMIT = -100.0, -960.0
# Row 0 for float32, row 1 for float64; column h has the x at which x**(h / 2 + 1) meets the limit.
_FLOORS = np.exp2(np.outer([_SINGLE_LIMIT, _DOUBLE_LIMIT], 1 / (np.arange(64) / 2 + 1)))


@inline
def _series(x: Lanes, coefficients: Array, terms: int) -> Lanes:
    value = x * coefficients[terms - 1] + coefficients[terms - 2]
    for n in range(terms - 3, -1, -1):
        value = value * x + coefficients[n]
    return value


@inline
def log2(x: Lanes) -> Lanes:
    """For x > 0; zero gives a large negative number."""
    exponent = binary_exponent(x * math.sqrt(2))
    fraction = x * two_to(-exponent)
    s = (fraction - 1) / (fraction + 1)
    return exponent + s * _series(s * s, _LOG_SERIES, 4 if is_single(x) else 10)


@inline
def exp2(x: Lanes) -> Lanes:
    """For x below the format's largest exponent."""
    limit = _SINGLE_LIMIT if is_single(x) else _DOUBLE_LIMIT
    clipped = maximum(x, limit)
    whole = rint(clipped)
    value = _series(clipped - whole, _EXP_SERIES, 8 if is_single(x) else 13) * two_to(whole)
    return where(x > limit, value, 0)


@inline
def decay(x: Lanes) -> tuple[Lanes, Lanes]:
    """exp(-x) and 1 - exp(-x) for x >= 0. The second keeps its precision where x is tiny."""
    limit = _SINGLE_LIMIT if is_single(x) else _DOUBLE_LIMIT
    exponent = maximum(x * (-1 / math.log(2)), limit)
    whole = rint(exponent)
    fraction, scale = exponent - whole, two_to(whole)
    rest = scale * fraction * _series(fraction, _EXPM1_SERIES, 7 if is_single(x) else 12)
    return where(exponent > limit, scale + rest, 0), (1 - scale) - rest


@inline
def power(x: Lanes, exponent: float) -> Lanes:
    """x**exponent for 0 <= x <= 1 and exponent > 0, as cheaply as the exponent allows."""
    if exponent == 1:
        return x
    if exponent == 2:
        return where(x > _FLOORS[0 if is_single(x) else 1, 4], x * x, 0)
    halves = int(2 * exponent + 0.5)
    if not 0 < halves < 64 or abs(2 * exponent - halves) > 1e-12:
        return where(x > 0, exp2(log2(x) * exponent), 0)
    x = where(x > _FLOORS[0 if is_single(x) else 1, halves], x, 0)
    value = sqrt(x) if halves & 1 else x * 0 + 1
    while halves > 1:
        halves >>= 1
        if halves & 1:
            value *= x
        if halves > 1:
            x *= x
    return value
