"""From all the answers on a text to its labels."""

import itertools
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

from tfwpl.readers.annotations import NO_LABEL, Answer, Labels, Unlabelled
from tfwpl.readers.labels.spelling import label_key

_MERGED = Unlabelled("counted with another answer on the same text")
_DISAGREED = Unlabelled("the annotators disagree")
_REJECTED = Unlabelled("a rejected proposal, which does not say what the label is")


def _majority(answers: Sequence[Answer], labels: set[str]) -> Labels:
    """The labels that a majority chose, counting only the answers in which each was offered."""
    yes = Counter(label for answer in answers for label in set(answer.chosen))
    asked = Counter(answer.about for answer in answers)
    margins = {label: 2 * count - asked[None] - asked[label] for label, count in yes.items()}
    chosen = tuple(sorted(label for label, margin in margins.items() if margin > 0))
    if 0 in margins.values() or (not chosen and all(answer.chosen for answer in answers)):
        return _DISAGREED
    if not chosen and not asked[None] and not labels <= set(map(label_key, filter(None, asked))):
        return _REJECTED
    return chosen


def _none_is_an_answer(answers: Sequence[Answer], labels: set[str], was_multi_label: bool) -> bool:
    """Where just one class is to be chosen, a few answers with none are oversights."""
    if said := {answer.several for answer in answers} - {None}:
        return any(said) or len(labels) < 2
    sizes = [len(answer.chosen) for answer in answers if not answer.about] or [1]
    return was_multi_label or len(labels) < 2 or max(sizes) > 1 or sizes.count(0) > len(sizes) / 2


def settle(
    rows: Iterable[tuple[Hashable, Sequence[Answer] | Unlabelled]],
    known_labels: Sequence[str],
    was_multi_label: bool,
) -> tuple[list[Labels], bool]:
    """Each row's labels, and whether a text may have any number of them.

    A row comes with its text's identity. A text's labels go to the first row that answers for it.
    """
    found: list[Labels] = []
    by_text: dict[Hashable, tuple[int, list[Answer]]] = {}
    for place, (text, answers) in enumerate(rows):
        found.append(answers if isinstance(answers, Unlabelled) else _MERGED)
        if not isinstance(answers, Unlabelled):
            by_text.setdefault(text, (place, []))[1].extend(answers)
    if not (every := list(itertools.chain.from_iterable(own for _, own in by_text.values()))):
        return found, False
    labels = {label_key(name) for own in set(every) for name in (*own.chosen, own.about) if name}
    is_proposal = all(answer.about for answer in every)
    rest = [label for label in known_labels if label_key(label) not in labels]
    is_one_of_two = is_proposal and len(known_labels) == 2 and len(rest) == len(labels) == 1
    # Of a model's two classes, to reject one is to choose the other.
    other = tuple(rest) if is_one_of_two and not was_multi_label else ()
    labels |= set() if other else set(map(label_key, rest))
    multi_label = _none_is_an_answer(every, labels, was_multi_label)
    for place, answers in by_text.values():
        counted = [own for own in answers if multi_label or own.chosen or own.about]
        found[place] = (_majority(counted, labels) or other) if counted else NO_LABEL
    return found, multi_label
