"""What a label cell holds, as Python, NumPy, R, spaCy, doccano or fastText wrote it."""

import ast
import contextlib
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels.minus_one import sign
from tfwpl.readers.labels.spelling import FASTTEXT_MARK, label_key

_STRING = r"""[bu]?(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_ITEM = rf"{_STRING}|-?\d+(?:\.\d*)?(?:e[-+]\d+)?|(?i:true|false|none|null|nan|na)"
_ITEMS = rf"\s*(?:(?>{_ITEM})[,\s]*+)*"
_COLLECTION = re.compile(
    rf"\[{_ITEMS}\]|\{{{_ITEMS}\}}|(?:c|list|set|frozenset)\({_ITEMS}\)|\((?=.*,|\)){_ITEMS}\)",
    re.S,
)
_PAIR = re.compile(rf"({_STRING})\s*:\s*({_ITEM})")
_MAPPING = re.compile(rf"\{{\s*(?:(?>{_PAIR.pattern})[,\s]*+)+\}}")
_NUMPY_ITEM = re.compile(rf"\b(?:np|numpy)\.\w+\(({_ITEM})\)")
_WRAPPED = re.compile(
    r"(?:(?:np\.)?array|tensor|frozenset|list)\(([\[{].*[\]}])(?:,\s*dtype=.*)?\)", re.S
)
_R_EMPTY = re.compile(r"(character|integer|numeric)\(0\)")
_SURE_JOINERS = "|;,"
_OTHER_JOINERS = "#", "+", "/", "&", " and ", "\n", "\t", "~", "^", "*", "\\"
_WORD_JOINERS = " ", ":", "-", "_"  # These are in many names too.
_NESTED = re.compile(r"""\s*(\[\s*)?\{\s*(["'])(choices|taxonomy|rating)\2\s*:""")


def _item(text: str) -> Any:
    if text[0] in "Nn":
        return None
    if text[0] in "TFtf":
        return text[0] in "Tt"
    if text[-1] not in "'\"":
        is_flag = re.fullmatch(r"(0|-?1)\.?0*(e\+00)?", text)
        return float(text) if is_flag else text.removesuffix(".")
    if text[0] == '"':
        with contextlib.suppress(ValueError):
            return json.loads(text)
    return cell_text(ast.literal_eval(text))


def _literal(cell: str) -> Any:
    text = cell.strip().replace("np.True_", "True").replace("np.False_", "False")
    text = _NUMPY_ITEM.sub(r"\1", text)
    if nested := _NESTED.match(text):  # As JSON, or as pandas prints it.
        return json.loads(text) if nested[2] == '"' else ast.literal_eval(text)
    text = found[1] if (found := _WRAPPED.fullmatch(text)) else text
    if _COLLECTION.fullmatch(text):
        return list(map(_item, re.findall(_ITEM, text)))
    if _MAPPING.fullmatch(text):
        return {_item(name): _item(value) for name, value in _PAIR.findall(text)}
    if _NUMPY_ITEM.fullmatch(cell) or (text[:1] == "b" and re.fullmatch(_STRING, text)):
        return _item(text)
    if text.startswith(FASTTEXT_MARK):
        marks = [mark.strip(" \t,;") for mark in text.split(FASTTEXT_MARK)[1:]]
        return marks if marks[1:] else marks[0]
    return [] if _R_EMPTY.fullmatch(text) else cell


def _sign(flag: Any) -> int:
    return int(float(cell_text(flag)) >= 0.5) if (known := sign(flag)) is None else known


def _label_studio_choices(cell: Any) -> Any:
    """The names in {"choices": [...]}, or the paths in a taxonomy. None for any other cell."""
    results = cell if isinstance(cell, list) else [cell]
    names: list[Any] = []
    for result in results:
        if not isinstance(result, Mapping):
            return None
        if isinstance(result.get("choices"), list):
            names += result["choices"]
        elif isinstance(paths := result.get("taxonomy"), list):
            names += [" > ".join(map(str, p)) if isinstance(p, list) else p for p in paths]
        elif result is not cell and list(result) == ["rating"]:
            names.append(result["rating"])
        else:
            return None
    return names if results else None


def read_cell(cell: Any) -> Any:
    """One label, a list of them, or a dict of names and signs. Anything else is a `ValueError`."""
    if isinstance(cell, str):
        try:
            cell = _literal(cell)
        except (ValueError, SyntaxError, RecursionError):  # A backslash that is no escape.
            return cell
    cell = cell if (chosen := _label_studio_choices(cell)) is None else chosen
    if isinstance(cell, Mapping):
        flags = cell["cats"] if isinstance(cell.get("cats"), Mapping) else cell  # spaCy's.
        return {cell_text(name): _sign(flag) for name, flag in flags.items()}
    if not isinstance(cell, list | tuple | set | frozenset):
        return cell
    if any(isinstance(item, list | tuple | Mapping) for item in cell):
        raise ValueError
    return sorted(cell, key=str) if isinstance(cell, set | frozenset) else list(cell)


def split_cell(text: str, separator: str) -> list[str]:
    """Brackets around the whole belong to no label."""
    inside = re.fullmatch(r"\s*[\[{]([^\[\]{}]*)[\]}]\s*", text)
    return (inside[1] if inside else text).split(separator)


def seems_joined(labels: Collection[str]) -> tuple[str, str, bool] | None:
    """A label that looks like several, what joins them, and whether that is all but sure."""
    labels = sorted({label.strip().casefold() for label in labels} - {""})
    doubtful, alone = None, set(map(label_key, labels))
    for joiner in (*_SURE_JOINERS, *_OTHER_JOINERS, *_WORD_JOINERS):
        parts = {label: list(map(label_key, split_cell(label, joiner))) for label in labels}
        uses = Counter(part for own in parts.values() for part in set(own))
        joined = {label: own for label, own in parts.items() if joiner in label}
        if joiner in _SURE_JOINERS:
            sure = [label for label, own in joined.items() if any(uses[part] > 1 for part in own)]
        else:  # "##" joins as "#" does.
            filled = {label: set(own) - {""} for label, own in joined.items()}
            sure = [label for label, own in filled.items() if len(own) > 1 and own <= alone]
        if sure and (joiner not in _WORD_JOINERS or len(sure) > len(joined) / 2):
            run = re.search(f"(?:{re.escape(joiner)})+", sure[0])
            return sure[0], run[0] if run and joiner not in _SURE_JOINERS else joiner, True
        for label, own in joined.items():
            is_punctuated = joiner in _SURE_JOINERS and re.search(r"[|;]|\D,\S", label)
            recurs = len(uses) <= len(labels) and min(map(uses.__getitem__, own)) > 1
            if is_punctuated or recurs or label in sure:
                doubtful = doubtful or (label, joiner, False)
    return doubtful
