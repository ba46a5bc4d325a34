"""Reads a YAML file that a user wrote, and reports all its mistakes at once, each with its line.

DAG parsing imports this, so it stays light.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, ScalarNode
from ruamel.yaml.error import YAMLError

from pipeline.errors import WardflowError, closest

Location = tuple[str | int, ...]
Mistake = tuple[Location, str]
Model = TypeVar("Model", bound=BaseModel)

_MAX_BYTES = 1_000_000
_MAX_SETTINGS = 200_000
_MAX_DEPTH = 12


class ProblemsError(WardflowError):
    """Several problems, a line each."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        heading = [f"{len(self.problems)} problems."] * (len(self.problems) > 1)
        return "\n  ".join(heading + self.problems)


def problems_in(error: WardflowError) -> list[str]:
    return error.problems if isinstance(error, ProblemsError) else [str(error)]


def yaml_word(text: str) -> str:
    """The text as a YAML value that reads back as that text."""
    is_plain = re.fullmatch(r"[^\W\d]([\w ./-]*\w)?", text)
    is_keyword = text.lower() in ("null", "true", "false")
    return text if is_plain and not is_keyword else json.dumps(text, ensure_ascii=False)


class Lines:
    """Where each setting stands in a file."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.numbers: dict[Location, int] = {}

    def number(self, location: Sequence[str | int]) -> int:
        ancestors = (tuple(location[:length]) for length in range(len(location), 0, -1))
        return next((self.numbers[path] for path in ancestors if path in self.numbers), 1)

    def place(self, location: Sequence[str | int]) -> str:
        names = ".".join(map(str, location))
        return f"{self.file}:{self.number(location)}: {names}".removesuffix(": ")


class Document:
    """With `as_written` every value is text, so that the codes NO, 01 and 250.10 stay as typed."""

    def __init__(self, path: Path, newest_format: int, *, as_written: bool = False) -> None:
        self.lines = Lines(str(path))
        self.mistakes: list[Mistake] = []
        self._as_written, self._yaml = as_written, YAML(typ="safe", pure=True)
        self.content = self._parse(path)
        if not isinstance(self.content, dict):
            raise ProblemsError(
                f"{path}:1: the file starts with the line `format: {newest_format}`."
            )
        if str(self.content.get("format")).isdecimal():
            self.content["format"] = int(self.content["format"])
            if self.content["format"] > newest_format:
                place = self.lines.place(["format"])
                raise ProblemsError(f"{place}: this file needs a newer Wardflow. Upgrade it.")

    def validate(
        self, model: type[Model], conflicts: Callable[[Model], Iterable[Mistake]] = lambda _: ()
    ) -> Model:
        """Its content as `model`, if neither that nor `conflicts` nor anything before objects."""
        try:
            valid = model.model_validate(self.content)
            self.mistakes += conflicts(valid)
        except ValidationError as error:
            self.mistakes += [self._explained(detail, model) for detail in error.errors()]
        if mistakes := sorted(self.mistakes, key=lambda mistake: self.lines.number(mistake[0])):
            raise ProblemsError(*(f"{self.lines.place(at)}: {what}." for at, what in mistakes))
        return valid

    def _parse(self, path: Path) -> Any:
        if path.stat().st_size > _MAX_BYTES:
            raise self._too_large()
        try:
            root = self._yaml.compose(path.read_text(encoding="utf-8-sig"))
            return root and self._plain(root, ())
        except UnicodeError:
            raise ProblemsError(f"{path}:1: save the file as UTF-8.") from None
        except (YAMLError, RecursionError, ValueError) as error:
            line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
            cause = getattr(error, "problem", "it cannot be parsed")
            raise ProblemsError(f"{path}:{line}: this is not valid YAML: {cause}.") from None

    def _plain(self, node: Any, at: Location) -> Any:
        if len(self.lines.numbers) > _MAX_SETTINGS or len(at) > _MAX_DEPTH:
            raise self._too_large()
        self.lines.numbers.setdefault(at, node.start_mark.line + 1)
        if isinstance(node, MappingNode):
            return self._section(node, at)
        if not isinstance(node, ScalarNode):
            return [self._plain(item, (*at, number)) for number, item in enumerate(node.value)]
        if not self._as_written:
            return self._yaml.constructor.construct_object(node)
        return None if not node.style and node.value in ("", "~", "null") else node.value

    def _section(self, node: MappingNode, at: Location) -> dict[str, Any]:
        section = {}
        for key, value in node.value:
            name = str(key.value)
            if name in section:
                self.mistakes.append(((*at, name), "this is given twice. Remove one"))
            self.lines.numbers[*at, name] = key.start_mark.line + 1
            section[name] = self._plain(value, (*at, name))
        # YAML's way to share settings, as in `<<: *policy`.
        return section.pop("<<") | section if isinstance(section.get("<<"), dict) else section

    def _explained(self, detail: Any, model: type[BaseModel]) -> Mistake:
        # pydantic's locations also name the member of a union, which the file does not.
        at: Location = ()
        for step in detail["loc"]:
            if (*at, step) in self.lines.numbers:
                at = (*at, step)
        if detail["type"] == "missing":
            return (*at, detail["loc"][-1]), "this is required. Add it"
        return at, _wording(detail, model)

    def _too_large(self) -> ProblemsError:
        return ProblemsError(f"{self.lines.file}:1: the file is too large or nested too deeply.")


def _wording(detail: Any, model: type[BaseModel]) -> str:
    if detail["type"] == "extra_forbidden":
        *parents, name = detail["loc"]
        return (
            f"there is no such setting here{closest(name, _settings_at(parents, model) - {name})}"
        )
    if detail["type"] in ("model_type", "dict_type"):
        return "this must be a section of `name: value` lines"
    if detail["type"] == "union_tag_invalid":
        setting = detail["ctx"]["discriminator"].strip("'")
        return f"{setting} must be one of {detail['ctx']['expected_tags']}"
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "this must")
    return message[0].lower() + message[1:]


def _settings_at(location: Sequence[str | int], model: type[BaseModel]) -> set[str]:
    sections = [model]
    for step in location:
        fields = [s.model_fields[str(step)] for s in sections if step in s.model_fields]
        sections = [inner for field in fields for inner in _sections(field.annotation)] or sections
    return {name for section in sections for name in section.model_fields}


def _sections(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for inner in get_args(annotation) for section in _sections(inner)]
