"""The options of every command that reads a user's file.

Put `@with_file_options` below `@app.command()` and take a parameter `files: FileOptions`
(quoted, and imported for type checking only, so that `--help` stays quick).
"""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pipeline.errors import WardflowError

if TYPE_CHECKING:
    from pipeline.files import FileOptions

_OPTIONS = {
    "encoding": (str, "The text encoding, such as cp1253 or utf-16. Default: utf-8."),
    "delimiter": (str, "What separates cells: one character, or tab."),
    "decimal": (str, "The decimal mark: . or ,"),
    "date_order": (str, "How to read 01/02/2024: dmy or mdy."),
    "header_row": (int, "The row that names the columns, counting from 1."),
    "sheet": (str, "The sheet of an xlsx workbook."),
}


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `files` parameter with --encoding, --delimiter and the rest."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        files = _checked({name: arguments.pop(name) for name in _OPTIONS})
        command(**arguments, files=files)

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "files"]
    parameters = [*own, *(_parameter(name, *about) for name, about in _OPTIONS.items())]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _parameter(name: str, kind: type, meaning: str) -> inspect.Parameter:
    option = typer.Option(help=meaning, rich_help_panel="If a file is ambiguous")
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=None,
        annotation=Annotated[kind | None, option],
    )


def _checked(given: dict[str, Any]) -> "FileOptions":
    from pydantic import ValidationError

    from pipeline.files import FileOptions

    try:
        return FileOptions(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        flag = name.replace("_", "-")
        raise WardflowError(f"--{flag} cannot be {given[name]!r}. {_OPTIONS[name][1]}") from None
