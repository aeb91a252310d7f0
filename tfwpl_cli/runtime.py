"""Loading the library quietly, and turning its errors into exit statuses."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

from tfwpl_cli.printing import plain


@contextlib.contextmanager
def _stderr_held_back() -> Iterator[None]:
    """TensorFlow's C++ ignores its log level while it starts. Show its words only on failure."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except Exception:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)


class _QuietTensorFlow:
    """An import hook. Whenever the library first imports TensorFlow, this sets it up, quietly."""

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != "tensorflow":
            return None
        sys.meta_path.remove(self)
        spec: Any = find_spec(name)
        execute = spec.loader.exec_module

        def execute_quietly(module: Any) -> None:
            with _stderr_held_back():
                execute(module)
                _set_up(sys.modules[name])

        spec.loader.exec_module = execute_quietly
        return spec


def _set_up(tf: Any) -> None:
    has_gpu = tf.config.list_physical_devices("GPU")  # Looking for CUDA is noisy too.
    # It cannot be switched off again, so the library leaves it to whoever owns the process.
    if has_gpu and os.environ.get("TF_DETERMINISTIC_OPS") != "0":
        tf.config.experimental.enable_op_determinism()
    tf.get_logger().setLevel("ERROR")


def _import_library() -> Any:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    if "tfwpl" not in sys.modules:
        os.environ["TFWPL_DEFER_KERAS"] = "1"
        sys.meta_path.insert(0, _QuietTensorFlow())
    return import_module("tfwpl")


def _stop(status: int, *lines: str) -> NoReturn:
    print("\n".join(map(plain, lines)).rstrip(), file=sys.stderr)
    raise SystemExit(status)


@contextlib.contextmanager
def library(how_to_resume: str = "") -> Iterator[Any]:
    """The `tfwpl` module. Exits with 2 on bad input, 3 on a model held back, and otherwise 1."""
    try:
        tfwpl = _import_library()
        try:
            yield tfwpl
        except tfwpl.InputError as error:
            _stop(2, f"Error: {error}")
        except tfwpl.HeldBack as held:
            _stop(3, str(held))
    except KeyboardInterrupt:
        _stop(1, "", f"Interrupted. {how_to_resume}")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise SystemExit(1) from None
    except OSError as error:
        _stop(1, f"Error: {error}", how_to_resume)
