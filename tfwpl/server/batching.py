"""Running together the requests that arrive while a model is busy. None waits for company."""

import asyncio
import functools
from collections import deque
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from tfwpl.server.loaded_version import LoadedVersion
from tfwpl.server.protocol import Refusal, Tensors

# Text ops leave cores idle, so a second batch runs beside the first.
BATCHES_AT_ONCE, _MOST_ROWS = 2, 256


class _Waiting(NamedTuple):
    version: LoadedVersion
    inputs: Tensors
    answer: asyncio.Future[Tensors]

    @property
    def rows(self) -> int:
        return len(next(iter(self.inputs.values())))

    def fits_with(self, other: "_Waiting") -> bool:
        shapes = ([own.shape[1:] for own in each.inputs.values()] for each in (self, other))
        is_same = self.version is other.version and next(shapes) == next(shapes)
        return is_same and self.version.rows_are_independent


def _alone(request: _Waiting) -> Tensors | Exception:
    try:
        return request.version.predict(request.inputs)
    except Refusal as refusal:
        return Refusal(str(refusal), refusal.status)  # Its traceback would keep the version loaded.
    except Exception as error:
        return Refusal(f"The model failed with {type(error).__name__}.", 500)


def _together(batch: list[_Waiting]) -> list[Tensors | Exception]:
    """One bad request fails the whole batch, and then each is run alone."""
    if len(batch) > 1:
        inputs = {n: np.concatenate([each.inputs[n] for each in batch]) for n in batch[0].inputs}
        outputs = _alone(batch[0]._replace(inputs=inputs))
        ends = np.cumsum([each.rows for each in batch]).tolist()
        if isinstance(outputs, dict) and all(
            np.shape(o)[:1] == (ends[-1],) for o in outputs.values()
        ):
            spans = map(slice, [0, *ends], ends)
            return [{name: own[span] for name, own in outputs.items()} for span in spans]
    return list(map(_alone, batch))


class Batcher:
    """One model's queue. Only the event loop's thread may use it."""

    def __init__(self, threads: Executor) -> None:
        self._threads, self._waiting, self._running = threads, deque[_Waiting](), 0

    def predict(self, version: LoadedVersion, inputs: Tensors) -> asyncio.Future[Tensors]:
        loop = asyncio.get_running_loop()
        self._waiting.append(request := _Waiting(version, inputs, loop.create_future()))
        loop.call_soon(self._start)  # After the other requests that have arrived by now.
        return request.answer

    def _start(self) -> None:
        while self._waiting and self._running < BATCHES_AT_ONCE:
            batch = [self._waiting.popleft()]
            rows = batch[0].rows
            while self._waiting and batch[0].fits_with(self._waiting[0]):
                if (rows := rows + self._waiting[0].rows) > _MOST_ROWS:
                    break
                batch.append(self._waiting.popleft())
            self._running += 1
            running = asyncio.get_running_loop().run_in_executor(self._threads, _together, batch)
            running.add_done_callback(
                functools.partial(self._finish, [each.answer for each in batch])
            )

    def _finish(self, answers: list[asyncio.Future[Tensors]], done: asyncio.Future) -> None:
        self._running -= 1
        self._start()
        results = [error] * len(answers) if (error := done.exception()) else done.result()
        for answer, result in zip(answers, results, strict=True):
            if not answer.done():
                answer.set_result(result) if isinstance(result, dict) else answer.set_exception(
                    result
                )
