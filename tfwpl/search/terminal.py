"""Asking for one answer at a time, with one key each."""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial

from rich.console import Console, Group
from rich.rule import Rule
from rich.text import Text

from tfwpl.search.search import SearchProgress
from tfwpl.search.session import Session

_KEYS = "[y]es  [n]o  [s]kip  [u]ndo  [q]uit"
_ASSUMED = "if your answers are right and the order is no worse than random"
_ANSWERS = {"y": True, "n": False, "s": None}
_SHOWN_AT_FIRST, _END_OF_INPUT = 3_000, b"\x04"


def has_terminal() -> bool:
    return all(stream is not None and stream.isatty() for stream in (sys.stdin, sys.stdout))


@contextlib.contextmanager
def _keyboard() -> Iterator[Callable[[Callable[[], None]], str]]:
    """A function that shows something and waits for a key. No key that came before it counts."""
    import termios
    import tty

    def key_after(show: Callable[[], None]) -> str:
        termios.tcflush(descriptor, termios.TCIFLUSH)
        show()
        while (chunk := os.read(descriptor, 1024)) not in (b"", _END_OF_INPUT):
            # A function key or a paste sends several characters at once, and is no answer.
            if (key := chunk.strip().decode(errors="ignore").lower()) in set("ynsuqm"):
                return key
        return "q"

    descriptor = sys.stdin.fileno()
    before = termios.tcgetattr(descriptor)
    try:
        tty.setcbreak(descriptor)
        yield key_after
    finally:
        termios.tcsetattr(descriptor, termios.TCSAFLUSH, before)


def describe_progress(progress: SearchProgress, recall: float, confidence: float) -> str:
    total, left = progress.read + progress.unread, progress.remaining
    told = f"Read {progress.read:,} of {total:,}, and found {progress.found:,}."
    if not progress.unread:
        return f"{told} No text is left."
    if left is not None:
        told += f" Roughly {left:,.0f} may remain." if left >= 1 else " Probably none remains."
    goal = f"{100 * recall:g}% recall with {100 * confidence:g}% confidence"
    if progress.can_stop:
        return f"{told} You can stop: that shows {goal}, {_ASSUMED}."
    if not progress.to_go:
        return f"{told} To show {goal}, answer the {progress.passed_over:,} that are still open."
    if not progress.found:
        return told
    way = progress.read / (progress.read + progress.to_go)
    return (
        f"{told} {progress.to_go:,} more without a find would show {goal} ({way:.0%} of the way)."
    )


def _as_shown(text: str) -> str:
    """With spaces for the characters that a terminal would obey."""
    return "".join(each if each.isprintable() or each == "\n" else " " for each in text)


def _page(session: Session, place: int, most: int | None) -> Group:
    whole, phrases = session.pile.texts[place], list(map(_as_shown, session.search.phrases(place)))
    text, is_cut = Text(_as_shown(whole[:most])), bool(most and len(whole) > most)
    for phrase in phrases:
        edge = r"\b" if phrase.isascii() and phrase[0].isalnum() and phrase[-1].isalnum() else ""
        text.highlight_regex(f"(?i){edge}{re.escape(phrase)}{edge}", "bold reverse")
    return Group(
        Rule(Text(f"Row {session.pile.number(place):,}"), align="left"),
        text + " …" * is_cut,
        Text(f"\nTelling: {'; '.join(phrases)}" * bool(phrases), "dim"),
        Text(describe_progress(session.progress(), *session.goal), "dim"),
        Text(_KEYS + "  [m]ore" * is_cut),
    )


def _next_row(session: Session, asked_again: set[int]) -> int | None:
    """Rows that wait in the file come first. Skipped ones return once, when the search may stop."""
    skipped = [row for row in session.unanswered(skipped=True) if row not in asked_again]
    if waiting := session.unanswered(skipped=False):
        return waiting[0]
    new = session.new_rows(1)
    if skipped and (not new or not session.progress().to_go):
        asked_again.add(skipped[0])
        return skipped[0]
    return new[0] if new else None


def ask_in_terminal(session: Session) -> None:
    """Until the user quits, or no row is left."""
    console, asked_again = Console(highlight=False), set[int]()
    with _keyboard() as key_after, contextlib.suppress(KeyboardInterrupt):
        place = _next_row(session, asked_again)
        most: int | None = _SHOWN_AT_FIRST
        while place is not None:
            key = key_after(partial(console.print, _page(session, place, most)))
            most = None if key == "m" else _SHOWN_AT_FIRST
            if key == "q":
                return
            if key == "u":
                place = place if (undone := session.undo()) is None else undone
            elif key in _ANSWERS:
                session.answer(place, _ANSWERS[key])
                place = _next_row(session, asked_again)
