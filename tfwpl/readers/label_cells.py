"""What a label cell holds, as Python, NumPy, R, spaCy, doccano or fastText wrote it."""

import ast
import contextlib
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from tfwpl.readers.headers import cell_text
from tfwpl.readers.labels import FASTTEXT_MARK, label_key, truth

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
_SURE_JOINERS, _OTHER_JOINERS = "|;,", ("#", "+", "/", "&", " and ", "\n", "\t", " ", ":", "-", "_")


def _item(text: str) -> Any:
    if text[0] in "Nn":
        return None
    if text[0] in "TFtf":
        return text[0] in "Tt"
    if text[-1] not in "'\"":
        return float(text) if re.fullmatch(r"[01]\.?0*(e\+00)?", text) else text.removesuffix(".")
    if text[0] == '"':
        with contextlib.suppress(ValueError):
            return json.loads(text)
    return cell_text(ast.literal_eval(text))


def _literal(cell: str) -> Any:
    text = _NUMPY_ITEM.sub(
        r"\1", cell.strip().replace("np.True_", "True").replace("np.False_", "False")
    )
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


def _is_set(flag: Any) -> bool:
    known = truth(text := cell_text(flag) or "0")
    return float(text) >= 0.5 if known is None else known


def read_cell(cell: Any) -> Any:
    """One label, or a list of them. A `ValueError` for a structure that is neither."""
    if isinstance(cell, str):
        try:
            cell = _literal(cell)
        except (ValueError, SyntaxError):  # A backslash that is no escape.
            return cell
    if isinstance(cell, Mapping):
        flags = cell["cats"] if isinstance(cell.get("cats"), Mapping) else cell  # spaCy's.
        return [name for name, flag in flags.items() if _is_set(flag)]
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
    for joiner in (*_SURE_JOINERS, *_OTHER_JOINERS):
        parts = {label: set(map(label_key, split_cell(label, joiner))) for label in labels}
        uses = Counter(part for own in parts.values() for part in own)
        for label, own in ((label, own) for label, own in parts.items() if joiner in label):
            if joiner in _SURE_JOINERS and any(uses[part] > 1 for part in own):
                return label, joiner, True
            if re.search(r"[|;]|\D,\S", label) and joiner in _SURE_JOINERS:
                doubtful = doubtful or (label, joiner, False)
            if own <= alone or (len(uses) <= len(labels) and min(map(uses.__getitem__, own)) > 1):
                doubtful = doubtful or (label, joiner, False)
    return doubtful
