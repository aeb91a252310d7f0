"""The tests' models are tiny, so building a graph costs far more than running it."""

import contextlib
import functools
import gc
from importlib.metadata import version

XLA_FLAGS = "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true"
# XLA aborts on a flag that it does not know, and TensorFlow's private names may move.
_IS_KNOWN = version("tensorflow").startswith("2.21.")
if _IS_KNOWN:
    XLA_FLAGS += " --xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"


@functools.cache
def _tensorflow():
    import tensorflow as tf

    tf.debugging.disable_traceback_filtering()
    if _IS_KNOWN and not tf.config.list_physical_devices("GPU"):
        from tensorflow.python import pywrap_tfe
        from tensorflow.python.eager import context
        from tensorflow.python.framework import ops

        # Each op would record its Python stack, which only adorns error messages.
        ops._create_c_op = functools.partial(ops._create_c_op, extract_traceback=False)
        # Each new kind of eager op, and each new variable, would be compiled as a function.
        context.ensure_initialized()
        pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(context.context()._handle, False)
    gc.freeze()  # Or every full collection, and every export, walks all that was imported.
    return tf


@contextlib.contextmanager
def graph_optimisations(wanted):
    optimizer = _tensorflow().config.optimizer
    before = optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    optimizer.set_experimental_options({"disable_meta_optimizer": not wanted})
    try:
        yield
    finally:
        optimizer.set_experimental_options({"disable_meta_optimizer": before})
