"""Reads `wardflow.yaml`, and reports every mistake in it at once, each with its line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from pipeline.config.settings import Settings
from pipeline.errors import WardflowError, closest

FORMAT = 1


def read_settings(path: Path) -> Settings:
    document = _parse(path)
    if not isinstance(document, dict):
        raise WardflowError(f"{path}:1: the settings start with the line `format: {FORMAT}`.")
    if isinstance(document.get("format"), int) and document["format"] > FORMAT:
        raise WardflowError(f"{path}: format: these settings need a newer Wardflow. Upgrade it.")
    try:
        return Settings.model_validate(document)
    except ValidationError as error:
        problems = [f"{path}:{_place(document, e['loc'])}: {_explain(e)}." for e in error.errors()]
        raise WardflowError("\n".join(problems)) from None


def _parse(path: Path) -> Any:
    try:
        return YAML().load(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise WardflowError(f"{path}:1: save the file as UTF-8.") from None
    except YAMLError as error:
        line = mark.line + 1 if (mark := getattr(error, "problem_mark", None)) else 1
        cause = str(getattr(error, "problem", "it cannot be parsed")).partition(" with value")[0]
        raise WardflowError(f"{path}:{line}: this is not valid YAML: {cause}.") from None


def _place(document: Any, location: Sequence[str | int]) -> str:
    line, names = 1, []
    for step in location:
        if isinstance(document, dict) and step in document:
            line = (document.lc.key(step) or [line - 1])[0] + 1  # type: ignore[attr-defined]
        elif not (isinstance(document, list) and isinstance(step, int)):
            continue  # a union's tag, or a setting that is missing
        document = document[step]
        names.append(str(step))
    return f"{line}: {'.'.join(names)}".removesuffix(": ")


def _explain(detail: Any) -> str:
    name = str(detail["loc"][-1]) if detail["loc"] else ""
    if detail["type"] == "missing":
        return f'"{name}" is required. Add it'
    if detail["type"] == "extra_forbidden":
        return f"there is no such setting here{closest(name, _neighbours(detail['loc']))}"
    if detail["type"] == "union_tag_invalid":
        return f"method must be one of {detail['ctx']['expected_tags']}"
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "this must")
    return message[0].lower() + message[1:]


def _neighbours(location: Sequence[str | int]) -> set[str]:
    """The settings that belong where this one stands."""
    sections = _sections(Settings)
    for step in location[:-1]:
        fields = [s.model_fields[str(step)] for s in sections if step in s.model_fields]
        sections = [inner for field in fields for inner in _sections(field.annotation)] or sections
    return {name for section in sections for name in section.model_fields} - {str(location[-1])}


def _sections(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [section for inner in get_args(annotation) for section in _sections(inner)]
