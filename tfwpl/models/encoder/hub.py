"""Finding a pretrained encoder's files, in a folder or on Hugging Face. No code is fetched."""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import huggingface_hub
import numpy as np
import safetensors.numpy
import tensorflow as tf
from huggingface_hub import errors

from tfwpl.errors import InputError
from tfwpl.text.words import as_tensor, split_words

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_SHARE, _SAMPLE = 0.72, 2_000
_WEIGHTS = "model.safetensors"
_MISREADINGS = LookupError, ValueError, TypeError, AttributeError, RuntimeError, tf.errors.OpError


class Larger(NamedTuple):
    """An encoder that takes a default one's place if there is time. Its size is known unfetched."""

    name: str
    depth: int
    width: int


LARGER = {
    ENGLISH: Larger("sentence-transformers/all-mpnet-base-v2", 12, 768),
    MULTILINGUAL: Larger("sentence-transformers/paraphrase-multilingual-mpnet-base-v2", 12, 768),
}


class Unavailable(InputError):
    """The hub gave neither a file nor word that there is none."""


def _hub_answer(error: BaseException | None) -> errors.HfHubHTTPError | None:
    """The client wraps some of the hub's refusals in an error about its cache."""
    while error and not isinstance(error, errors.HfHubHTTPError):
        error = error.__cause__
    return error if isinstance(error, errors.HfHubHTTPError) else None


class Source:
    """A model's files. All that come from the hub are of one revision.

    A `plain` one is read as up to release 0.3.0, for the runs that began then: by its vocabulary
    alone, and with none of sentence-transformers' files.
    """

    def __init__(self, name: str, plain: bool = False) -> None:
        self.name, self.plain, self._commit = name, plain, None
        self._paths: dict[str, Path | None] = {}
        self._folder = Path(name).expanduser() if Path(name).expanduser().is_dir() else None
        if not self._folder and not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
            raise InputError(f"There is no folder {name}, and it is not a Hugging Face name.")
        path = self._find_if_available("config.json")
        if path is None and self._folder:
            raise InputError(f"{name} is not a pretrained encoder: it has no config.json.")
        if path is None:
            raise InputError(
                f"Cannot get the encoder {name}: it is not a folder, and Hugging Face is out of "
                "reach or has no such model. Give --encoder a folder, or use --preset default, "
                "which downloads nothing."
            )
        self._commit = None if self._folder else path.parent.name
        self.config = self.json("config.json")

    def find(self, file: str) -> Path | None:
        """None only if the model surely has no such file, since each one changes how it is read."""
        if file not in self._paths:
            if file.startswith("/") or ".." in Path(file).parts:
                raise InputError(f"{self.name} names the file {file}, which is outside of it.")
            path = self._folder / file if self._folder else self._download(file)
            self._paths[file] = path if path and path.is_file() else None
        return self._paths[file]

    def _find_if_available(self, file: str) -> Path | None:
        with contextlib.suppress(Unavailable):
            return self.find(file)
        return None

    def _download(self, file: str) -> Path | None:
        place = self.name, file
        try:
            return Path(huggingface_hub.hf_hub_download(*place, revision=self._commit))
        except errors.HFValidationError:
            return None
        except Exception as error:  # The client's HTTP library differs from version to version.
            answer = _hub_answer(error)
            if isinstance(answer, errors.GatedRepoError):
                raise InputError(
                    f"The encoder {self.name} is gated. Ask for access at https://huggingface.co/"
                    f"{self.name}, and then set HF_TOKEN to a token of that account."
                ) from error
            status = answer.response.status_code if answer else None
            offline = isinstance(error, errors.LocalEntryNotFoundError)
            # The cache also remembers the files that the hub said it does not have.
            if status == 404 or (
                offline and huggingface_hub.try_to_load_from_cache(*place, revision=self._commit)
            ):
                return None
            kind = Unavailable if offline or status in (401, 403) else InputError
            raise kind(f"Cannot get {file} of {self.name}: {error}") from error

    def json(self, file: str, required: bool = False, kind: type = dict) -> Any:
        """Empty if the model has no such file."""
        if not (path := self.find(file)) and required:
            raise InputError(f"{self.name} is not a whole encoder: it has no {file}.")
        try:
            return kind(json.loads(path.read_bytes())) if path else kind()
        except (ValueError, TypeError) as error:
            raise InputError(f"The {file} of {self.name} is damaged: {error}.") from error

    def lines(self, file: str) -> list[str]:
        path = self._find_if_available(file) if self.plain else self.find(file)
        return path.read_text("utf-8-sig", "replace").rstrip("\n").split("\n") if path else []

    def refusal(self, place: str, found: str, followed: str) -> InputError:
        return InputError(
            f"The encoder {self.name} is not supported: in its {place}, it has {found}. "
            f"tfwpl can follow only this: {followed}."
        )

    def require(self, place: str, stated: Mapping[str, Any], needs: Mapping[str, Any]) -> None:
        """Refuses any other value of these options. One that is left out has the needed value."""
        for key, needed in needs.items():
            found = stated.get(key, needed)
            if found != needed and (found or needed):  # Null, false and empty all mean "off".
                raise self.refusal(place, f"{key} {found!r}", repr(needed))

    @contextlib.contextmanager
    def understanding(self, part: str) -> Iterator[None]:
        """Turns what goes wrong on files of an unexpected form into a refusal."""
        try:
            yield
        except InputError:
            raise
        except _MISREADINGS as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
            raise InputError(f"Cannot follow the {part} of {self.name}: {cause}") from error

    def _weights_file(self, file: str = _WEIGHTS) -> Path:
        if path := self.find(file):
            return path
        raise InputError(
            f"Cannot get a {file} for {self.name}. No other form of weights is loaded, "
            "since a pickle can run code."
        )

    def weights(self, file: str = _WEIGHTS) -> dict[str, np.ndarray]:
        try:
            return safetensors.numpy.load_file(self._weights_file(file))
        except safetensors.SafetensorError as error:
            raise InputError(f"The weights of {self.name} are damaged: {error}.") from error

    def digest(self) -> str:
        """Of the files that were read so far, but for the main weights and the description."""
        paths = sorted(self._paths.items())
        read = (path for file, path in paths if path and file not in (_WEIGHTS, "README.md"))
        return hashlib.sha256(b"".join(path.read_bytes() for path in read)).hexdigest()

    def describe(self) -> dict[str, Any]:
        """A folder's revision is the SHA-256 of its weights."""
        path = self._weights_file()
        with path.open("rb") as file:
            revision = self._commit or hashlib.file_digest(file, "sha256").hexdigest()
        readme = self._find_if_available("README.md")
        text = readme.read_text("utf-8-sig", "replace") if readme else ""
        stated = re.search(r"^license: *(\S+)", text, re.MULTILINE)
        return {
            "name": self._folder.resolve().name if self._folder else self.name,
            "revision": revision,
            "licence": stated[1] if stated else "not stated",
            "megabytes": round(path.stat().st_size / 1e6),
        }


def is_english(texts: Sequence[str], vocabulary: Sequence[str]) -> bool:
    """An English vocabulary holds nine in ten English words whole, and about half of others."""
    sample = [text[:1000] for text in texts[:: len(texts) // _SAMPLE + 1]]
    words = [word.decode() for word in split_words(as_tensor(sample)).values.numpy()]
    known = {word for word in vocabulary if word.isascii()}
    found = [word in known for word in words if word[0].isalpha()]
    return sum(found) >= _ENGLISH_SHARE * len(found)


def choose_source(name: str, texts: Sequence[str], plain: bool = False) -> Source:
    if name != "auto":
        return Source(name, plain)
    english = Source(ENGLISH, plain)
    if not (vocabulary := english.lines("vocab.txt")):
        raise InputError(f"Cannot get vocab.txt of {ENGLISH}.")
    return english if is_english(texts, vocabulary) else Source(MULTILINGUAL, plain)
