"""The least current that fires a Hodgkin-Huxley membrane: python3 nerve.py INPUTS.csv OUTPUTS.csv.

It stands for any program that reads one row of inputs and writes one row of outputs, and needs only Python.
"""

import csv
import sys
from math import exp, expm1
from pathlib import Path

STEP_MS = 0.01


def rates(v):
    """Return the opening and closing rates of the gates m, h and n, per ms at 6.3 °C. v is in mV from rest."""
    return (
        ((2.5 - v / 10) / expm1(2.5 - v / 10), 4 * exp(-v / 18)),
        (0.07 * exp(-v / 20), 1 / (exp(3 - v / 10) + 1)),
        ((0.1 - v / 100) / expm1(1 - v / 10), 0.125 * exp(-v / 80)),
    )


def fires(current, pulse_ms, temperature_c, sodium_ms_cm2):
    """Tell whether a pulse of this current, in µA/cm², takes the membrane past 70 mV."""
    v, gates, speed = 0.0, [a / (a + b) for a, b in rates(0)], 3 ** ((temperature_c - 6.3) / 10)
    for k in range(round((pulse_ms + 8) / STEP_MS)):
        m, h, n = gates
        ionic = sodium_ms_cm2 * m**3 * h * (v - 115) + 36 * n**4 * (v + 12) + 0.3 * (v - 10.6)
        v += STEP_MS * (current * min(1, max(0, pulse_ms / STEP_MS - k)) - ionic)
        gates = [
            g - (a / (a + b) - g) * expm1(-STEP_MS * speed * (a + b)) for g, (a, b) in zip(gates, rates(v), strict=True)
        ]
        if v > 70:
            return True
    return False


(row,) = csv.DictReader(Path(sys.argv[1]).read_text().splitlines())
inputs, low, high = {name: float(value) for name, value in row.items()}, 0.0, 100.0
if not fires(high, **inputs):
    sys.exit("no action potential at 100 µA/cm²")
for _ in range(20):
    middle = (low + high) / 2
    low, high = (low, middle) if fires(middle, **inputs) else (middle, high)
Path(sys.argv[2]).write_text(f"threshold_ua_cm2\n{high}\n")
