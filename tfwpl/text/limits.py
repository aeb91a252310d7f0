"""The limits of the tokenizer: its newest rules, a text's length, and the texts of one call."""

from collections.abc import Iterator, Sequence

from tfwpl.errors import check_integer

FOLDING = 2  # The newest rules for spellings. Folding 1 is ICU's NFKC case folding.
MOST_BYTES = 2**24  # Of UTF-8. It is also the limit for a file's row.
TOO_LONG = f"A text is over the limit of {MOST_BYTES // 2**20} MiB. Split it into several texts."
_CHARACTERS_A_CALL = 2**21


def check_max_tokens(max_tokens: int | None) -> None:
    if max_tokens is not None:
        check_integer("max_tokens", max_tokens, 1)


def in_chunks(texts: Sequence[str], most: int) -> Iterator[Sequence[str]]:
    """In order, `most` at a time, or fewer if they are long. No texts give one empty chunk."""
    for start in range(0, max(len(texts), 1), most):
        some = texts[start : start + most]
        first = size = 0
        for stop, text in enumerate(some):
            if size and size + len(text) > _CHARACTERS_A_CALL:
                yield some[first:stop]
                first, size = stop, 0
            size += len(text)
        yield some[first:]
