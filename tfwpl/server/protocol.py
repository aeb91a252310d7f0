"""TF Serving's JSON for `:predict`, in its row form and its column form."""

import base64
import binascii
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import orjson

from tfwpl.errors import listing

MOST_ROWS = 10_000
SIGNATURE = "serving_default"
Tensors = dict[str, np.ndarray]
_JSON_TYPES: dict[str, set[type]] = {
    "f": {int, float},
    "i": {int},
    "u": {int},
    "b": {bool},
    "O": {str, dict},
}
_EXPECTED = {"f": "a number", "i": "a whole number", "u": "a whole number", "b": "true or false"}
_FOUND = {type(None): "null", bool: "a boolean", str: "a string", list: "a list", dict: "an object"}


class Refusal(Exception):
    """A request's error, with its HTTP status. The message quotes none of the request's values."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


class Spec(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]  # With -1 for any size.


class Prediction(NamedTuple):
    inputs: Tensors
    is_by_row: bool


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not (list(value) == ["b64"] and type(value["b64"]) is str)


def _as_bytes(value: Any) -> bytes:
    if type(value) is str:
        return value.encode(errors="surrogatepass")
    if _is_named(value):
        raise Refusal('An object in place of a string must be {"b64": "..."}.')
    try:
        return base64.b64decode(value["b64"] + "=" * (-len(value["b64"]) % 4), validate=True)
    except (binascii.Error, ValueError):
        raise Refusal("Unable to base64 decode") from None


def _tensor(name: str, value: Any, spec: Spec) -> np.ndarray:
    cells, shape = [value], []
    for size in spec.shape:
        lengths = {len(each) if type(each) is list else -2 for each in cells} or {max(size, 0)}
        if len(lengths) > 1 or min(lengths) < 0 or size not in (-1, *lengths):
            raise Refusal(f"The input {name!r} must be lists of the shape {list(spec.shape)}.")
        shape.append(lengths.pop())
        if shape[0] > MOST_ROWS:
            raise Refusal(f"A request may have at most {MOST_ROWS:,} rows.", 413)
        cells = [cell for each in cells for cell in each]
    if wrong := set(map(type, cells)) - _JSON_TYPES[spec.dtype.kind]:
        found, wanted = _FOUND.get(wrong.pop(), "a number"), _EXPECTED.get(spec.dtype.kind)
        gap = " A gap is NaN." * (spec.dtype.kind == "f") + ' A gap is "".' * (not wanted)
        raise Refusal(
            f"A value of {name!r} is not of expected type: it is {found}, and must be "
            f"{wanted or 'a string'}.{gap * (found == 'null')}"
        )
    try:
        with np.errstate(over="raise"):
            values = list(map(_as_bytes, cells)) if spec.dtype.kind == "O" else cells
            return np.array(values, spec.dtype).reshape(shape)
    except (OverflowError, FloatingPointError):
        raise Refusal(f"A value of {name!r} does not fit in {spec.dtype}.") from None


def _by_name(value: Any, specs: Mapping[str, Spec], form: str) -> dict[str, Any]:
    if not _is_named(value):
        if len(specs) > 1:
            raise Refusal(f"{form} is a plain list, but the model has the inputs {listing(specs)}.")
        return dict.fromkeys(specs, value)
    if missing := [name for name in specs if name not in value]:
        raise Refusal(f"Missing named input: {missing[0]} in 'inputs' object.")
    return value


def _columns(instances: Any, specs: Mapping[str, Spec]) -> dict[str, Any]:
    if type(instances) is not list:
        raise Refusal("Expecting 'instances' to be a list.")
    if not instances:
        raise Refusal("No values in 'instances' array")
    if not _is_named(instances[0]):
        return _by_name(instances, specs, "instances")
    for place, each in enumerate(instances):
        if type(each) is not dict or each.keys() != specs.keys():
            raise Refusal(
                f"Failed to process element: {place} of 'instances' list. Its keys must be equal "
                f"to: {','.join(sorted(specs))}"
            )
    return {name: [each[name] for each in instances] for name in specs}


def read_prediction(body: bytes, specs: Mapping[str, Spec]) -> Prediction:
    try:
        request = json.loads(body)  # Unlike stricter parsers it takes NaN, as TF Serving does.
    except (ValueError, RecursionError) as error:
        cause = str(error) if isinstance(error, json.JSONDecodeError) else "It is not plain UTF-8."
        too_deep = isinstance(error, RecursionError)
        raise Refusal(
            f"JSON Parse error: {'It nests too deeply.' if too_deep else cause}"
        ) from None
    if type(request) is not dict:
        raise Refusal("The JSON value is not an object.")
    if request.get("signature_name", "") not in ("", SIGNATURE):
        raise Refusal(f"Serving signature name not found in signature def. It has {SIGNATURE!r}.")
    if "instances" in request and "inputs" in request:
        raise Refusal("Not formatted correctly: expecting only one of 'inputs' or 'instances'.")
    if is_by_row := "instances" in request:
        columns = _columns(request["instances"], specs)
    elif "inputs" in request:
        columns = _by_name(request["inputs"], specs, "inputs")
    else:
        raise Refusal("Missing 'inputs' or 'instances' key")
    inputs = {name: _tensor(name, columns[name], spec) for name, spec in specs.items()}
    if len({len(each) for each in inputs.values()}) > 1:
        raise Refusal("Every input must have the same number of rows.")
    return Prediction(inputs, is_by_row)


def _strings(name: str, values: np.ndarray) -> list[Any]:
    def plain(value: bytes) -> Any:
        if name.endswith("_bytes"):
            return {"b64": base64.b64encode(value).decode()}
        return value.decode(errors="replace")

    written = {value: plain(value) for value in set(values.flat)}
    return np.frompyfunc(written.__getitem__, 1, 1)(values).tolist()


def write_prediction(outputs: Tensors, is_by_row: bool) -> bytes:
    """Every export has several outputs, so each is written under its name."""
    columns = {n: _strings(n, own) if own.dtype == object else own for n, own in outputs.items()}
    reply: dict[str, Any] = {"outputs": columns}
    if is_by_row:
        if len({np.shape(own)[:1] for own in outputs.values()}) > 1:
            raise Refusal("The outputs differ in their first dimension. Send 'inputs' instead.")
        rows = zip(*columns.values(), strict=True)
        reply = {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}
    if all(np.isfinite(own).all() for own in outputs.values() if own.dtype.kind == "f"):
        return orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY, default=np.ndarray.tolist)
    # TF Serving writes NaN as a bare token, which is no JSON to orjson.
    return json.dumps(reply, default=lambda array: array.tolist()).encode()
