"""Reads a mapping's YAML and reports all its problems at once, each with its line."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, MappingNode, ScalarNode
from ruamel.yaml.error import YAMLError

from pipeline.errors import WardflowError, closest
from pipeline.files.options import FileOptions, check_limit
from pipeline.harmonize.entities import ENTITIES
from pipeline.harmonize.fields import StayColumn
from pipeline.harmonize.mapping import FORMAT, Lines, Location, Mapping

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
_MAX_BYTES = 2_000_000
_MAX_SETTINGS = 200_000
_MAX_DEPTH = 12


class MappingError(WardflowError):
    """Several problems with a mapping, a line each."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        heading = [f"the mapping has {len(self.problems)} problems."] * (len(self.problems) > 1)
        return "\n  ".join(heading + self.problems)


def load_mapping(preset_or_path: str | Path) -> Mapping:
    path = PRESETS.get(str(preset_or_path), Path(preset_or_path))
    if not path.is_file():
        raise WardflowError(
            f'The mapping "{preset_or_path}" is neither a file nor a preset'
            f"{closest(path.name, PRESETS)}. The presets are {', '.join(PRESETS)}."
        )
    lines = Lines(str(path))
    problems: list[tuple[Location, str]] = []
    settings = _plain(_compose(path), (), lines, problems)
    if not isinstance(settings, dict):
        raise MappingError(f"{path}:1: a mapping starts with the line `format: {FORMAT}`.")
    if str(settings.get("format")).isdecimal():
        settings["format"] = int(settings["format"])
        if settings["format"] > FORMAT:
            place = lines.place(["format"])
            raise MappingError(f"{place}: this mapping needs a newer Wardflow. Upgrade it.")
    problems += _misfits(settings)
    try:
        mapping = Mapping.model_validate(settings)
        problems += mapping.conflicts()
    except ValidationError as error:
        problems += [(detail["loc"], _explain(detail)) for detail in error.errors()]
    if problems:
        placed = [(lines.place(location), problem) for location, problem in problems]
        placed.sort(key=lambda item: int(item[0].removeprefix(f"{path}:").partition(":")[0]))
        raise MappingError(*(f"{place}: {problem}." for place, problem in placed))
    mapping._lines = lines
    return mapping


def _compose(path: Path) -> Any:
    check_limit(path, path.stat().st_size, _MAX_BYTES, "bytes in a mapping")
    try:
        return YAML(typ="base", pure=True).compose(path.read_text(encoding="utf-8-sig"))
    except UnicodeError:
        raise MappingError(f"{path}:1: save the mapping as UTF-8.") from None
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", "it cannot be parsed")
        line = mark.line + 1 if mark else 1
        raise MappingError(f"{path}:{line}: this is not valid YAML: {cause}.") from None


def _plain(node: Any, at: Location, lines: Lines, problems: list[tuple[Location, str]]) -> Any:
    """Scalars stay as written, so that the codes NO, 01 and 250.10 keep their spelling."""
    if len(lines.numbers) > _MAX_SETTINGS or len(at) > _MAX_DEPTH:
        raise MappingError(f"{lines.file}:1: the mapping is too large or nested too deeply.")
    if node is None:
        return None
    lines.numbers.setdefault(at, node.start_mark.line + 1)
    if isinstance(node, ScalarNode):
        return None if not node.style and node.value in ("", "~", "null") else node.value
    if not isinstance(node, MappingNode):
        return [_plain(item, (*at, n), lines, problems) for n, item in enumerate(node.value)]
    settings = {}
    for key, value in node.value:
        name = str(key.value)
        if name in settings:
            problems.append(((*at, name), "this is given twice. Remove one"))
        lines.numbers[*at, name] = key.start_mark.line + 1
        settings[name] = _plain(value, (*at, name), lines, problems)
    return settings


def _misfits(settings: dict[str, Any]) -> Iterator[tuple[Location, str]]:
    """Sections are tried one by one, so that a mistake in one does not hide those in another."""
    for name, kind in ENTITIES.items():
        with suppress(ValidationError):
            for slot in kind.model_validate(settings.get(name)).slots():
                for problem in slot.field.misfits(slot.role) if slot.field else ():
                    yield (name, *slot.path), problem


def _explain(detail: Any) -> str:
    if detail["type"] == "missing":
        return "this is required. Add it"
    if detail["type"] == "extra_forbidden":
        *parents, name = detail["loc"]
        if parents[-1:] == ["files"]:
            known = FileOptions.model_fields
        else:
            owner = StayColumn if len(parents) > 1 else ENTITIES.get("".join(parents), Mapping)
            known = owner.model_fields
        return f"there is no such setting here{closest(name, set(known) - {name})}"
    if detail["type"] in ("model_type", "dict_type"):
        return "this must be a section of `name: value` lines"
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "this must")
    return message[0].lower() + message[1:]
