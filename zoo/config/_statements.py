"""Reads gin text into bindings that remember where they were written."""

import codecs
import importlib
import os
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from gin import config_parser

import zoo
from registry import ConfigError, suggest

MAX_FILE_BYTES = 2**20
MAX_INCLUDE_DEPTH = 32


class Bind(NamedTuple):
    """Gin text that comes from no file, and what to call it in an error."""

    text: str
    origin: str = "--bind"


Source = str | os.PathLike[str] | Bind


@dataclass(frozen=True)
class Reference:
    scope: str
    selector: str
    called: bool


@dataclass(frozen=True)
class Macro:
    name: str


@dataclass(frozen=True, eq=False)
class Binding:
    """`scope/selector.parameter = value`. A macro's assignment has no parameter."""

    scope: str
    selector: str
    parameter: str
    value: Any
    where: str


class Import(NamedTuple):
    module: str


class EndOfFile:
    """Marks a point at which the bindings so far may form a whole config."""


Statement = Binding | Import | EndOfFile


def bundled_folder() -> Path:
    """Where the bundled gin files are: inside an installed package, or beside it in a checkout."""
    package = Path(zoo.__file__).parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "gin"


def bundled_configs() -> dict[str, str]:
    """Each bundled file's name, as `--gin` takes it, and the first line of its opening comment."""
    folder = bundled_folder()
    return {
        f"gin/{path.relative_to(folder).as_posix()}": _read(path).partition("\n")[0].lstrip("# ")
        for path in sorted(folder.rglob("*.gin"))
    }


def find_config(name: str | os.PathLike[str], beside: Path | None = None) -> Path:
    """Find a gin file beside the one that names it, then from the working folder, then in the bundle."""
    path = Path(name).expanduser()
    inside = Path(*path.parts[1:]) if path.parts[:1] == ("gin",) else path
    for candidate in [*([beside / path] if beside else []), path, bundled_folder() / inside]:
        if candidate.is_file():
            return candidate.resolve()
    hint = suggest(f"gin/{inside.as_posix()}", bundled_configs())
    raise ConfigError(f"no gin file {str(name)!r}{hint}")


def portable_name(path: Path) -> str:
    """A gin file's name as another machine could use it."""
    for folder, prefix in ((bundled_folder().resolve(), "gin/"), (Path.cwd(), "")):
        if path.is_relative_to(folder):
            return prefix + path.relative_to(folder).as_posix()
    return path.name


def read(source: Source, parents: tuple[Path, ...] = ()) -> Iterator[Statement]:
    """Yield a source's statements in order, with includes expanded and imports carried out."""
    if isinstance(source, Bind):
        yield from _parse(source.text.strip(), f"{source.origin} {source.text!r}", None, parents)
        return
    path = find_config(source)
    shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    yield from _parse(_read(path), str(shown), path, (*parents, path))
    yield EndOfFile()


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a gin file")
    raw = path.read_bytes()
    try:
        text = raw.decode("utf-16" if raw[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError:
        text = raw.decode("cp1252", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Delegate(config_parser.ParserDelegate):
    def configurable_reference(self, name: str, evaluate: bool) -> Reference:
        scope, _, selector = name.rpartition("/")
        return Reference(scope, selector, evaluate)

    def macro(self, name: str) -> Macro:
        return Macro(name)


def _parse(text: str, label: str, path: Path | None, parents: tuple[Path, ...]) -> Iterator[Statement]:
    def at(line: int | None) -> str:
        return f"{label}:{line}" if path and line else label

    try:
        statements = list(config_parser.ConfigParser(text + "\n", _Delegate()))
    except SyntaxError as error:
        raise ConfigError(
            f"{at(error.lineno)}: {error.msg} Strings need quotes, and components an @."
        ) from None
    except tokenize.TokenError:
        raise ConfigError(f"{label}: a bracket or a quote is never closed") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ConfigError(f"{label}: cannot be parsed: {error}") from None
    for statement in statements:
        where = at(statement.location.line_num)
        if isinstance(statement, config_parser.BindingStatement):
            yield Binding(statement.scope, statement.selector, statement.arg_name, statement.value, where)
        elif isinstance(statement, config_parser.ImportStatement):
            try:
                importlib.import_module(statement.module)
            except ImportError as error:
                raise ConfigError(f"{where}: cannot import {statement.module}: {error}") from None
            yield Import(statement.module)
        elif isinstance(statement, config_parser.IncludeStatement):
            try:
                included = find_config(statement.filename, path.parent if path else None)
                if included == path:  # A user's gscan.gin may extend the bundled file of that name.
                    included = find_config(bundled_folder() / Path(statement.filename).name)
            except ConfigError as error:
                raise ConfigError(f"{where}: {error}") from None
            if included in parents or len(parents) >= MAX_INCLUDE_DEPTH:
                raise ConfigError(f"{where}: includes form a cycle, or nest over {MAX_INCLUDE_DEPTH} deep")
            yield from read(included, parents)
