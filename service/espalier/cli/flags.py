"""The flags that commands share, and how flags become the API's options."""

import json
import re
import unicodedata
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

_WHERE, _READING = "Where", "Reading the file"
_NOT_OPTIONS = ("model", "table", "progress", "idempotency_key", "self")
_NEGATABLE = ("prune",)  # Any other flag that is false was just not given.


def flag(meaning: str, *names: str, shown: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(*names, help=meaning, metavar=shown, rich_help_panel=panel)


def file_argument(meaning: str) -> Any:
    return typer.Argument(help=meaning, exists=True, dir_okay=False, metavar="FILE")


Model = Annotated[str, typer.Argument(help="The model's name.", metavar="MODEL")]
ModelOfFile = Annotated[str | None, flag("The model's name. By default the file's.")]
File = Annotated[
    Path, file_argument("CSV, TSV, xlsx, JSON Lines, Parquet, Arrow, SAS, Stata or SPSS.")
]
Version = Annotated[
    str | None, flag("A number, latest or an alias. By default champion, or else latest.")
]
Absent = Annotated[str | None, flag("What a lacking column stands for: missing or zero.")]
Favourable = Annotated[str | None, flag("The outcome that the subject wants.")]
Fixed = Annotated[
    list[str] | None, flag("A feature that no counterfactual may change. Repeatable.")
]
Strict = Annotated[
    bool, flag("Refuse unseen levels, values out of range and new gaps.", "--strict")
]
Dialect = Literal["standard", "postgresql", "sqlite", "duckdb", "mysql"]
AsJson = Annotated[bool, flag("Print the answer as JSON, for a script.", "--json")]
DryRun = Annotated[bool, flag("Show the version, and store nothing.", "--dry-run")]
Description = Annotated[str | None, flag("Free text, kept with the version.")]
Settings = Annotated[
    list[str] | None,
    flag("Any other option of the API, as JSON or text. Repeatable.", "--set", shown="NAME=VALUE"),
]

Url = Annotated[
    str | None, flag("A server, or ESPALIER_URL. Its key is ESPALIER_KEY.", panel=_WHERE)
]
Store = Annotated[
    str | None,
    flag("With no server: the store, or ESPALIER_STORE, or ./espalier-data.", panel=_WHERE),
]

Sheet = Annotated[str | None, flag("A sheet's name, or its place from 1.", panel=_READING)]
HeaderLine = Annotated[int | None, flag("The line of the names, or 0 for none.", panel=_READING)]
Separator = Annotated[str | None, flag("What parts a CSV file's cells.", panel=_READING)]
Encoding = Annotated[str | None, flag("A text file's encoding.", panel=_READING)]
DecimalMark = Annotated[str | None, flag("The decimal mark: '.' or ','.", panel=_READING)]
DateOrder = Annotated[str | None, flag("dmy, mdy or ymd.", panel=_READING)]
LastYear = Annotated[int | None, flag("The latest year that two digits mean.", panel=_READING)]
KeepAll = Annotated[bool, flag("Read totals and notes as rows.", "--keep-all", panel=_READING)]


def options_of(flags: dict[str, Any], *others: str) -> dict[str, Any]:
    """Turn a command's parameters into the API's options, less the shared ones and `others`."""
    others += ("model", "file", "settings", "as_json", "url", "store")
    options = {
        name: value
        for name, value in flags.items()
        if name not in others and value is not None and (value is not False or name in _NEGATABLE)
    }
    if options.pop("dry_run", False):
        options["publish"] = False
    for name in options.keys() & {"version", "against", "sheet"}:
        text = options[name]
        options[name] = int(text) if text.isdecimal() and str(int(text)) == text else text
    if options.get("separator") == r"\t":
        options["separator"] = "\t"
    for setting in flags.get("settings") or ():
        name, equals, text = setting.partition("=")
        name = name.strip().replace("-", "_")
        if not equals or not name or name in _NOT_OPTIONS:
            raise typer.BadParameter(f"{setting!r} is not an option=value.", param_hint="--set")
        add_option(options, name, _value(name, text))
    return options


def add_option(options: dict[str, Any], name: str, value: Any) -> None:
    """Add an option, or refuse it if a flag and --set both give it."""
    if name in options:
        raise typer.BadParameter(f"{name} is given twice.", param_hint="--set")
    options[name] = value


def name_of(file: Path) -> str:
    """Make a model's name from a file's."""
    letters = (c for c in unicodedata.normalize("NFKD", file.stem) if not unicodedata.combining(c))
    stem = "".join(letters)
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", stem).strip("-._")[:64]
    # Dropping another script's letters could give two files one name.
    if not name or any(c.isalnum() and not c.isascii() for c in stem):
        raise typer.BadParameter(f"{file.stem!r} cannot name a model. Give --model.")
    return name


def _value(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        if text.startswith(("{", "[")):
            complaint = f"{name} is not JSON ({error}). Put it in single quotes."
            raise typer.BadParameter(complaint, param_hint="--set") from None
        return text
