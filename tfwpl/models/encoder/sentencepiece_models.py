"""SentencePiece model files, written from what a tokenizer.json holds.

The numbers are the fields of sentencepiece_model.proto. That package is no dependency of ours.
"""

import struct
from collections.abc import Iterable, Sequence

_NORMAL, _UNKNOWN, _BYTE = 1, 2, 6
_UNIGRAM, _BY_CHARACTER = 1, 4
# An empty trie, after its size. Given no rules at all, SentencePiece writes a line to the log.
_NO_RULES = struct.pack("<I", 1024) + bytes(1025)
# The op adds scores in float32. Multiples of this add exactly, so that a tie, as between the ways
# to cut ".......", falls as it does in transformers' float64.
_SCORE_STEP = 2.0**-15


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number: int, value: bytes | float) -> bytes:
    if isinstance(value, bytes):
        return _varint(number << 3 | 2) + _varint(len(value)) + value
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    return _varint(number << 3 | 5) + struct.pack("<f", value)


def _model(pieces: Iterable[tuple[str, float, int]], trainer: bytes, charsmap: bytes) -> bytes:
    entries = b"".join(
        _field(1, _field(1, piece.encode()) + _field(2, float(score)) + _field(3, kind))
        for piece, score, kind in pieces
    )
    spaces_as_they_are = _field(3, False) + _field(4, False) + _field(5, False)
    return entries + _field(2, trainer) + _field(3, _field(2, charsmap) + spaces_as_they_are)


def unigram_model(scores: Sequence[tuple[str, float]], unknown: int) -> bytes:
    """A model that cuts words into these pieces, and normalises nothing."""
    pieces = (
        (
            piece,
            round(score / _SCORE_STEP) * _SCORE_STEP,
            _UNKNOWN if number == unknown else _NORMAL,
        )
        for number, (piece, score) in enumerate(scores)
    )
    return _model(pieces, _field(3, _UNIGRAM), _NO_RULES)


def normalising_model(charsmap: bytes) -> bytes:
    """A model that knows no character, so that its ids are the normalised text's bytes."""
    pieces = [*((f"<0x{byte:02X}>", 0.0, _BYTE) for byte in range(256)), ("<unk>", 0.0, _UNKNOWN)]
    return _model(pieces, _field(3, _BY_CHARACTER) + _field(35, True), charsmap)
