"""Whether weights of 8 bits would serve faster: the encoder's largest product, in each form.

Usage: python benchmarks/quantised_weights.py

Only ops that TF Serving links are tried. A text's score must not depend on its batch, so the range
of the inputs is fixed or is each token's own.
"""

from functools import partial

import numpy as np
import tensorflow as tf
from timing import machine, race

from tfwpl.paper.tables import markdown_table

WIDTH, INNER, RANGE = 384, 1536, 5.0
rng = np.random.default_rng(0)
KERNEL = rng.normal(0, 0.05, (WIDTH, INNER)).astype(np.float32)
SCALES = np.abs(KERNEL).max(axis=0) / 127
BYTES = np.round(KERNEL / SCALES).astype(np.int8)


def forms() -> dict[str, object]:
    kernel, stored = tf.Variable(KERNEL), tf.Variable(BYTES)
    unsigned = tf.quantization.quantize(KERNEL, KERNEL.min(), KERNEL.max(), tf.quint8, "MIN_FIRST")

    def integers(x: tf.Tensor) -> tf.Tensor:
        own = tf.quantization.quantize(x, -RANGE, RANGE, tf.quint8, "MIN_FIRST")
        found = tf.raw_ops.QuantizedMatMul(
            a=own[0],
            b=unsigned[0],
            min_a=own[1],
            max_a=own[2],
            min_b=unsigned[1],
            max_b=unsigned[2],
        )
        return tf.quantization.dequantize(*found, mode="MIN_FIRST")

    def hybrid(x: tf.Tensor) -> tf.Tensor:
        return tf.raw_ops.UniformQuantizedDotHybrid(
            lhs=x,
            rhs=tf.bitcast(BYTES, tf.qint8),
            rhs_scales=SCALES,
            rhs_zero_points=np.zeros(INNER, np.int32),
            Tout=tf.float32,
            rhs_quantization_min_val=-127,
            rhs_quantization_max_val=127,
            rhs_quantization_axis=1,
        )

    return {
        "float32": lambda x: x @ kernel,
        "8 bits, widened for each request": lambda x: x @ tf.cast(stored, tf.float32) * SCALES,
        "QuantizedMatMul": integers,
        "UniformQuantizedDotHybrid": hybrid,
    }


def main() -> None:
    traced, rows = {name: tf.function(form) for name, form in forms().items()}, []
    for tokens in (32, 512):
        x = tf.constant(rng.normal(size=(tokens, WIDTH)), tf.float32)
        seconds = race({name: partial(form, x) for name, form in traced.items()}, rounds=9)
        for name, form in traced.items():
            error = np.std(form(x) - x @ KERNEL) / np.std(x @ KERNEL)
            rows.append(
                [name, str(tokens), f"{seconds['float32'] / seconds[name]:.2f}", f"{error:.1%}"]
            )
    print(machine())
    print(markdown_table(["weights", "tokens", "times float32's speed", "error"], rows))


if __name__ == "__main__":
    main()
