"""From what a user says of the base rate to a share of positives for each of a model's labels."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from tfwpl.decisions.operating_point import OTHER_LABELS, ByLabel, checked_by_label
from tfwpl.errors import InputError, listing, unknown
from tfwpl.readers.labels.spelling import key_for, truth
from tfwpl.store.card import Card

BaseRate = ByLabel | str
NO_RATE = "none"
_NEARLY_BALANCED = 0.4


class Outputs(Protocol):
    @property
    def labels(self) -> Sequence[str]: ...
    @property
    def exclusive(self) -> bool: ...
    @property
    def other_label(self) -> str | None: ...


def checked_base_rate(value: Any) -> BaseRate:
    if isinstance(value, str) and value.lower() == NO_RATE:
        return NO_RATE
    return checked_by_label("base_rate", value, above=0, below=1)


def check_whose_rate(
    asked: BaseRate, outputs: Outputs, share: float, inherited: Mapping[str, float] | None = None
) -> None:
    """A plain rate is the output's. That is the rarer of two classes, and may not be meant.

    `share` is the output's share of the rows. There is no doubt if the user picked the output.
    """
    label, other = outputs.labels[0], outputs.other_label
    if not (isinstance(asked, float) and other) or truth(label):
        return
    if truth(other):
        cause = f"The output is {label!r}, since it is rarer than {other!r} in the training rows"
    elif min(share, (inherited or {}).get(label, 1)) > _NEARLY_BALANCED:
        cause = f"{label!r} and {other!r} are about as common in the training rows"
    else:
        return
    raise InputError(
        f"{cause}, so say which has the base rate. Name it, as in --base-rate LABEL={asked:g}, or "
        "in Python with a dict."
    )


def _by_label(asked: Any, outputs: Outputs) -> dict[str, float]:
    labels, other = outputs.labels, outputs.other_label
    asked = dict(asked) if isinstance(asked, Mapping) else {OTHER_LABELS: asked}
    if (for_all := asked.pop(OTHER_LABELS, None)) and outputs.exclusive:
        raise InputError(
            f"Each row has one of {listing(labels, 5)}, so they cannot all have one base rate. "
            f"Name the classes whose share you know, as in --base-rate LABEL={for_all:g}."
        )
    known = [*labels, *filter(None, [other])]
    key = key_for([*known, *asked])
    spellings, rates = {key(label): label for label in known}, {}
    for name, rate in asked.items():
        if key(name) not in spellings:
            raise unknown("output for the base rate's label", name, known)
        rates[spellings[key(name)]] = rate
    if other and other in rates:
        rest = 1 - rates.pop(other)
        if abs(rates.setdefault(labels[0], rest) - rest) > 1e-3:
            raise InputError(f"The base rates of {listing(known)} must add up to 1.")
    return {**(dict.fromkeys(labels, for_all) if for_all else {}), **rates}


def base_rates_for(
    asked: BaseRate, outputs: Outputs, inherited: Mapping[str, float] | None = None
) -> dict[str, float]:
    """The asked rates, and the inherited ones of the other labels."""
    kept = {label: rate for label, rate in (inherited or {}).items() if label in outputs.labels}
    if asked is None or asked == NO_RATE:
        return {} if asked else kept
    rates = _by_label(asked, outputs)
    others = {label: rate for label, rate in kept.items() if label not in rates}
    if outputs.exclusive:
        rest, are_all = 1 - sum(rates.values()), len(rates) == len(outputs.labels)
        if rest < (-0.01 if are_all else 1e-9):
            raise InputError(
                f"Each row has one class, and these base rates add up to {1 - rest:.3g}. They must "
                "leave a share for every class, and add up to at most 1."
            )
        if others and (len(rates | others) == len(outputs.labels) or sum(others.values()) > rest):
            others = {label: rate * rest / sum(others.values()) for label, rate in others.items()}
    return others | rates


def rates_of_stored(asked: BaseRate, card: Card) -> dict[str, float]:
    """`base_rates_for` a model that is trained already."""
    if card.decisions.other_label and not card.data.get("positive"):
        figures = card.metrics["validation"]["labels"][card.decisions.labels[0]]
        check_whose_rate(asked, card.decisions, figures.get("base_rate") or 0)
    return base_rates_for(asked, card.decisions, card.job.base_rates)


def stated_labels(asked: BaseRate, outputs: Outputs, before: Sequence[str] = ()) -> list[str]:
    """The labels whose rate is the user's word, now or `before`."""
    stated = {*(() if asked == NO_RATE else before), *base_rates_for(asked, outputs)}
    return [label for label in outputs.labels if label in stated]


def describe_rates(rates: Mapping[str, float]) -> str:
    shares = [f"{label} {100 * rate:.3g}%" for label, rate in rates.items()]
    return ", ".join(shares[:5]) + f" and {len(shares) - 5:,} more" * (len(shares) > 5)
