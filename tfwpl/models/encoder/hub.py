"""Finding a pretrained encoder's files, in a folder or on Hugging Face. No code is fetched."""

import hashlib
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import safetensors.numpy
from huggingface_hub import errors

from tfwpl.errors import InputError
from tfwpl.text.words import as_tensor, split_words

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ENGLISH_SHARE, _SAMPLE = 0.72, 2_000
_SUPPORTED = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


class Source:
    """A model's files. All that come from the hub are of one revision."""

    def __init__(self, name: str) -> None:
        self.name, self._commit = name, None
        self._folder = Path(name).expanduser() if Path(name).expanduser().is_dir() else None
        if not self._folder and not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name):
            raise InputError(f"There is no folder {name}, and it is not a Hugging Face name.")
        path = self.find("config.json")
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
        for key, supported in _SUPPORTED.items():
            found = self.config.get(key, supported if key != "model_type" else None)
            if found != supported:
                raise InputError(
                    f"The encoder {name} has {key} {found!r}. Only BERT's architecture is "
                    f"supported, as in {ENGLISH}."
                )

    def find(self, file: str) -> Path | None:
        if self._folder:
            return path if (path := self._folder / file).is_file() else None
        place = self.name, file
        try:
            return Path(huggingface_hub.hf_hub_download(*place, revision=self._commit))
        except errors.LocalEntryNotFoundError as error:
            # Offline, a file that is not cached may yet exist.
            absent = huggingface_hub.try_to_load_from_cache(*place, revision=self._commit)
            if absent or file != "tokenizer_config.json":  # It says whether case counts.
                return None
            cause: Exception = error
        except (errors.EntryNotFoundError, errors.HFValidationError):
            return None
        except errors.HfHubHTTPError as error:
            if error.response.status_code in (401, 403, 404):
                return None
            cause = error
        except Exception as error:  # The client's HTTP library differs from version to version.
            cause = error
        raise InputError(f"Cannot get {file} of {self.name}: {cause}") from cause

    def json(self, file: str) -> dict[str, Any]:
        """Empty if the model has no such file."""
        try:
            return dict(json.loads(path.read_bytes())) if (path := self.find(file)) else {}
        except (ValueError, TypeError) as error:
            raise InputError(f"The {file} of {self.name} is damaged: {error}.") from error

    def lines(self, file: str) -> list[str]:
        path = self.find(file)
        return path.read_text("utf-8-sig", "replace").rstrip("\n").split("\n") if path else []

    def _weights_file(self) -> Path:
        if path := self.find("model.safetensors"):
            return path
        raise InputError(
            f"Cannot get a model.safetensors for {self.name}. No other form of weights is loaded, "
            "since a pickle can run code."
        )

    def weights(self) -> dict[str, np.ndarray]:
        """By the names of a plain BertModel, whatever task the file was saved for."""
        try:
            stored = safetensors.numpy.load_file(self._weights_file())
        except safetensors.SafetensorError as error:
            raise InputError(f"The weights of {self.name} are damaged: {error}.") from error
        return {
            name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias"): value
            for name, value in stored.items()
        }

    def describe(self) -> dict[str, Any]:
        """A folder's revision is the SHA-256 of its weights."""
        path = self._weights_file()
        with path.open("rb") as file:
            revision = self._commit or hashlib.file_digest(file, "sha256").hexdigest()
        stated = re.search(r"^license: *(\S+)", "\n".join(self.lines("README.md")), re.MULTILINE)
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


def choose_source(name: str, texts: Sequence[str]) -> Source:
    if name != "auto":
        return Source(name)
    english = Source(ENGLISH)
    if not (vocabulary := english.lines("vocab.txt")):
        raise InputError(f"Cannot get vocab.txt of {ENGLISH}.")
    return english if is_english(texts, vocabulary) else Source(MULTILINGUAL)
