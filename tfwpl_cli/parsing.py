"""From a command's flags to its parser, and from what was typed to the library's keywords."""

import json
from collections.abc import Callable
from decimal import Decimal
from inspect import Parameter, Signature
from typing import Annotated, Any

import typer

from tfwpl_cli.flags import PANELS, Flag

Keywords = dict[str, Any]
_BY_LABEL = {"min_precision", "min_recall", "flag_share", "miss_cost", "base_rate"}


def _by_label(name: str, values: list[str]) -> float | str | dict[str, float]:
    if name == "base_rate" and [value.lower() for value in values] == ["none"]:
        return "none"
    numbers = {}
    for value in values:
        label, equals, number = value.rpartition("=")
        try:
            scale = 100 if number.endswith("%") and name != "miss_cost" else 1
            number = number.removesuffix("%") if scale > 1 else number
            numbers[label if equals else "*"] = float(Decimal(number) / scale)
        except (ArithmeticError, ValueError):
            hint = f"--{name.replace('_', '-')}"
            message = f"{value!r} is not a number, or LABEL=NUMBER."
            raise typer.BadParameter(message, param_hint=hint) from None
    return numbers["*"] if list(numbers) == ["*"] else numbers


def _column_types(values: list[str]) -> dict[str, str]:
    if bad := [value for value in values if "=" not in value]:
        raise typer.BadParameter(f"{bad[0]!r} is not COLUMN=TYPE.", param_hint="--column-type")
    return {name: kind.strip().lower() for name, kind in (each.rsplit("=", 1) for each in values)}


def _setting(assignment: str, taken: set[str]) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    name = name.strip().replace("-", "_")
    if not equals:
        raise typer.BadParameter(f"{assignment!r} is not NAME=VALUE.", param_hint="--set")
    if name in taken:
        raise typer.BadParameter(f"Use --{name.replace('_', '-')} for {name}.", param_hint="--set")
    try:
        return name, json.loads(f"[{value.strip('[]')}]" if name == "widths" else value.lower())
    except ValueError:
        return name, value


def _keywords(values: Keywords) -> Keywords:
    """Of the flags that were given."""
    given = {name: value for name, value in values.items() if value not in (None, [])}
    for name in given.keys() & _BY_LABEL:
        given[name] = _by_label(name, given[name])
    if "column_type" in given:
        given["column_type"] = _column_types(given["column_type"])
    settings = dict(_setting(each, set(values)) for each in given.pop("set", ()))
    return {**settings, **given}


def _parameter(name: str, flag: Flag, panel: str | None) -> Parameter:
    about: Keywords = {"help": flag.help, "metavar": flag.metavar, "rich_help_panel": panel}
    if flag.is_positional:
        info = typer.Argument(**about)
    else:
        spelling = flag.spelling or f"--{name.replace('_', '-')}"
        info = typer.Option(spelling, show_default=flag.kind is not bool, **about)
    default = Parameter.empty if flag.default is ... else flag.default
    annotation = Annotated[flag.kind | None, info]  # type: ignore[name-defined]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def taking(*names: str, **own: Flag) -> Callable[[Callable[[Keywords], None]], Callable[..., None]]:
    """Give a command these shared flags, and its `own`, as a signature that Typer can read."""
    shared = {name: (flag, panel) for panel in PANELS for name, flag in PANELS[panel].items()}
    flags = {name: shared[name] for name in names} | {name: (own[name], None) for name in own}
    parameters = [_parameter(name, *flags[name]) for name in flags]

    def decorate(command: Callable[[Keywords], None]) -> Callable[..., None]:
        def run(**values: Any) -> None:
            command(_keywords(values))

        run.__name__, run.__doc__ = command.__name__, command.__doc__
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        vars(run)["__signature__"] = Signature(parameters)
        return run

    return decorate
