import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tfwpl.server.batching import Batcher


class Doubler:
    def __init__(self, rows_are_independent):
        self.rows_are_independent, self.shapes = rows_are_independent, []

    def predict(self, inputs):
        self.shapes.append(inputs["x"].shape)
        return {"y": 2 * inputs["x"]}


@pytest.mark.parametrize(
    ("independent", "expected"),
    [(True, [(1, 3), (200, 2), (203, 2)]), (False, [(1, 2), (1, 3), (2, 2), (200, 2), (200, 2)])],
)
def test_waiting_requests_run_together_where_they_may(independent, expected):
    version, rng = Doubler(independent), np.random.default_rng(0)
    requests = [rng.random(shape) for shape in [(1, 2), (2, 2), (200, 2), (200, 2), (1, 3)]]

    async def ask():
        with ThreadPoolExecutor() as threads:
            batcher = Batcher(threads)
            return await asyncio.gather(*(batcher.predict(version, {"x": x}) for x in requests))

    for x, answer in zip(requests, asyncio.run(ask()), strict=True):
        np.testing.assert_array_equal(answer["y"], 2 * x)
    assert sorted(version.shapes) == expected
