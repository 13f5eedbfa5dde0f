"""Quantities as people read them."""

import math

_PREFIXES = dict(zip(range(-6, 5), ["a", "f", "p", "n", "µ", "m", "", "k", "M", "G", "T"], strict=True))


def si(value: float, unit: str) -> str:
    """Three digits and a prefix, such as "1.42 ms". Areas are given in µm² or mm²."""
    value = float(f"{value:.3g}")
    if unit == "m²":
        return f"{value * 1e12:g} µm²" if value < 1e-8 else f"{value * 1e6:g} mm²"
    power = math.floor(math.log10(abs(value)) / 3) if value and math.isfinite(value) else 0
    power = min(max(power, min(_PREFIXES)), max(_PREFIXES))
    return f"{value / 1000.0**power:g} {_PREFIXES[power]}{unit}".strip()


def duration(seconds: float) -> str:
    """As `si`, but in minutes, hours, days or years where it is that long."""
    for name, each in (("years", 365.25 * 86400), ("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * each:
            return f"{seconds / each:.3g} {name}"
    return si(seconds, "s")


def scaled_for(peak: float, unit: str) -> tuple[float, str]:
    """What to multiply values up to `peak` by for an axis or a table, and their unit there."""
    if not 0 < peak < math.inf:
        return 1.0, unit
    number, prefixed = si(peak, unit).split()
    return 10.0 ** round(math.log10(float(number) / peak)), prefixed
