"""Scores texts through TensorFlow's C API, in a process that never imports its Python package.

Reads the libraries, the folder, the two tensors' names and the texts as JSON on standard input.
"""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p

STRING, STRING_BYTES = 7, 24
job = json.load(sys.stdin)
library = ctypes.CDLL(job["library"], ctypes.RTLD_GLOBAL)


class Output(ctypes.Structure):
    _fields_ = (("operation", c_void_p), ("index", c_int))


def call(name, *arguments, result=c_void_p):
    function = getattr(library, f"TF_{name}")
    function.restype = result
    value = function(*arguments)
    return c_void_p(value) if result is c_void_p else value


def checked(name, *arguments):
    value = call(name, *arguments, status := call("NewStatus"))
    assert not call("GetCode", status, result=c_int), call("Message", status, result=c_char_p)
    return value


def find(tensor):
    name, index = tensor.split(":")
    return Output(call("GraphOperationByName", graph, name.encode()), int(index))


for path in job["op_libraries"]:  # TF Serving has these linked in.
    checked("LoadLibrary", path.encode())
graph, tags, options = call("NewGraph"), (c_char_p * 1)(b"serve"), call("NewSessionOptions")
folder = job["folder"].encode()
session = checked("LoadSessionFromSavedModel", options, None, folder, tags, 1, graph, None)

count = len(job["texts"])
texts = call("AllocateTensor", STRING, (c_int64 * 1)(count), 1, c_size_t(STRING_BYTES * count))
for row, text in enumerate(each.encode("latin-1") for each in job["texts"]):
    cell = c_void_p(call("TensorData", texts).value + STRING_BYTES * row)
    call("StringInit", cell)
    call("StringCopy", cell, text, c_size_t(len(text)))
scores = c_void_p()
feed, fetch = (
    (byref(find(job["input"])), byref(texts), 1),
    (byref(find(job["output"])), byref(scores), 1),
)
checked("SessionRun", session, None, *feed, *fetch, None, 0, None)

size = call("TensorElementCount", scores, result=c_int64)
assert not any(name.startswith(("tensorflow", "keras", "tfwpl")) for name in sys.modules)
print(json.dumps(list((ctypes.c_float * size).from_address(call("TensorData", scores).value))))
