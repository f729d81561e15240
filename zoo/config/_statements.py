"""Reads gin text into bindings that remember where they were written."""

import functools
import importlib
import importlib.machinery
import importlib.util
import itertools
import os
import re
import sys
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
from gin import config_parser

from registry import ConfigError, suggest
from registry._gin import unlocked
from zoo._storage import user_path
from zoo.config._trust import ADDED_FOLDERS, require_trusted

MAX_FILE_BYTES = 2**20
MAX_INCLUDE_DEPTH = 32
# Bundled files import it. It changes gin's search path, and we have our own.
_FOR_PLAIN_GIN = "zoo.plain_gin"
OPERATIVE = "# The operative config"
_OPTIONAL = re.compile(r"# if (?:used|(\w+\.\w+))\s*$")
_FOUND_IN = re.compile(r"# found in (.+?)\s*$")


class Bind(NamedTuple):
    """Gin text that comes from no file, and what to call it in an error."""

    text: str
    origin: str = "--bind"


class Everywhere(Bind):
    """`text` names a component, which takes the place of every part of its kind."""


class Stored(NamedTuple):
    """The config in a run folder, which may be a stranger's."""

    file: Path
    run: Path
    retired: frozenset[tuple[str, str]] = frozenset()  # The component and name of each setting to leave out.


Source = str | os.PathLike[str] | Bind | Stored


@dataclass(frozen=True)
class Reference:
    scope: str
    selector: str
    called: bool

    def __repr__(self) -> str:
        return "@" + f"{self.scope}/{self.selector}".lstrip("/") + ("()" if self.called else "")


@dataclass(frozen=True)
class Macro:
    """`%name`: a macro, or a constant that Python code has declared to gin."""

    name: str

    def __repr__(self) -> str:
        return f"%{self.name}"


@dataclass(frozen=True, eq=False)
class Binding:
    """`scope/selector.parameter = value`. A macro's assignment has no parameter."""

    scope: str
    selector: str
    parameter: str
    value: Any
    where: str
    file: Path | None = None
    optional: bool = False  # Its line ends in `# if used`.
    recorded: bool = False  # It is from an operative config, which lists even settings that had no effect.
    condition: str | None = None  # From `# if KIND.NAME`: it holds only in a config with that part.

    @property
    def key(self) -> tuple[str, str, str]:
        return self.scope, self.selector, self.parameter

    @property
    def name(self) -> str:
        return display_name(*self.key)


def display_name(scope: str, selector: str, parameter: str = "") -> str:
    return f"{scope}/{selector.removeprefix('settings.')}.{parameter}".strip("/.")


class Import(NamedTuple):
    module: str
    folder: Path | None = None  # Where it is, if Python would not find it unaided.

    def __str__(self) -> str:
        return f"import {self.module}" + (f"  # found in {self.folder}" if self.folder else "")


class End(NamedTuple):
    """The end of a file or of a `Bind`: a point at which the bindings so far may form a whole config."""

    file: Path | None
    bindings: int  # How many it made, with its includes.


Statement = Binding | Import | Everywhere | End


def bundled_folder() -> Path:
    """Where the bundled gin files are: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "configs" if (package / "configs").is_dir() else package.parent / "gin"


def is_bundled(file: Path | None) -> bool:
    return file is not None and file.is_relative_to(bundled_folder().resolve())


def bundled_configs() -> dict[str, str]:
    """Each bundled file's name, as `--gin` takes it, and the first line of its opening comment."""
    folder = bundled_folder()
    return {
        f"gin/{path.relative_to(folder).as_posix()}": _read(path).partition("\n")[0].lstrip("# ")
        for path in sorted(folder.rglob("*.gin"))
    }


def find_config(name: str | os.PathLike[str], beside: Path | None = None) -> Path:
    """Find a gin file beside the one that names it, then from the working folder, then in the bundle."""
    path = user_path(name)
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


def read(source: Source, parents: tuple[Path, ...] = (), run: Path | None = None) -> Iterator[Statement]:
    """Yield a source's statements in order, with includes expanded and imports carried out."""
    path, statements, retired = None, list[Statement](), frozenset[tuple[str, str]]()
    if isinstance(source, Stored):
        source, run, retired = source
    if isinstance(source, Everywhere):
        statements.append(source)
    elif isinstance(source, Bind):
        statements += _parse(source.text.strip(), f"{source.origin} {source.text!r}", None, parents, run)
    else:
        path = find_config(source)
        shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
        statements += _parse(_read(path), str(shown), path, (*parents, path), run)
    statements = [item for item in statements if not (isinstance(item, Binding) and item.key[1:] in retired)]
    yield from statements
    yield End(path, sum(isinstance(statement, Binding) for statement in statements))


def stated(path: Path) -> dict[str, str]:
    """The bindings that a file spells out. Nothing is imported or included."""
    return {
        display_name(item.scope, item.selector, item.arg_name): repr(item.value)
        for item in _statements(_read(path), str(path), numbered=True)
        if isinstance(item, config_parser.BindingStatement)
    }


def statements_of(text: str) -> list[str]:
    """Gin text as a line for each binding, since a table's cell cannot hold a line break."""
    if "\n" not in text.strip():
        return [text]
    lines = text.strip().splitlines()
    starts = [item.location.line_num - 1 for item in _statements(text.strip(), "--bind", numbered=False)]
    return [" ".join(map(str.strip, lines[start:end])) for start, end in itertools.pairwise([*starts, None])]


def _parse_value(text: str) -> Any:
    """Text that is not a gin value stands for itself."""
    try:
        (statement,) = _Parser(f"VALUE = {text}\n", _Delegate())
    except (SyntaxError, tokenize.TokenError, ValueError, TypeError, RecursionError):
        return text
    return statement.value


def parse_list(text: str) -> list[str] | None:
    """The items of a gin list, each spelt as gin text. None if the text is no list."""
    value = _parse_value(text)
    return list(map(repr, value)) if isinstance(value, list | tuple) else None


@functools.lru_cache(maxsize=4096)
def normal_form(text: str) -> str:
    """One spelling for gin values that mean the same, as `1` and `1.0` do, or a list and a tuple."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return sorted((repr(key), plain(item)) for key, item in value.items())
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    return repr(plain(_parse_value(text)))


def _read(path: Path) -> str:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB for a gin file")
    found = charset_normalizer.from_path(
        path, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10
    ).best()
    if found is None:
        raise ConfigError(f"{path}: not text in UTF-8, UTF-16 or Windows-1252")
    return str(found).replace("\r\n", "\n").replace("\r", "\n")


class _Parser(config_parser.ConfigParser):
    """Gin's own, less two slips that it passes over: a key that a dictionary repeats, and a missing comma."""

    _keys: list[Any]

    def _maybe_parse_container(self) -> Any:
        outer, self._keys = getattr(self, "_keys", []), []
        found = super()._maybe_parse_container()
        self._keys = outer
        return found

    def _advance(self) -> None:
        before = self._current_token
        super()._advance()
        if before.type == self._current_token.type == tokenize.STRING:
            first, second = before.string, self._current_token.string
            if re.fullmatch(r"\w\w", first[-2] + second[1]):  # Gin would join them into one word.
                raise ValueError(f"a comma is missing between {first} and {second}")

    def _parse_dict_item(self) -> Any:
        key, value = super()._parse_dict_item()
        if key in self._keys:
            raise ValueError(f"a dictionary repeats the key {key!r}")
        self._keys.append(key)
        return key, value


class _Delegate(config_parser.ParserDelegate):
    def configurable_reference(self, name: str, evaluate: bool) -> Reference:
        scope, _, selector = name.rpartition("/")
        return Reference(scope, selector, evaluate)

    def macro(self, name: str) -> Macro:
        return Macro(name)


@functools.lru_cache(maxsize=128)
def _statements(text: str, label: str, numbered: bool) -> list[Any]:
    try:
        return list(_Parser(text + "\n", _Delegate()))
    except SyntaxError as error:
        where = f"{label}:{error.lineno}" if numbered and error.lineno else label
        raise ConfigError(f"{where}: {error.msg} Strings need quotes, and components an @.") from None
    except tokenize.TokenError:
        raise ConfigError(f"{label}: a bracket or a quote is never closed") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise ConfigError(f"{label}: cannot be parsed: {error}") from None


def _parse(
    text: str, label: str, path: Path | None, parents: tuple[Path, ...], run: Path | None
) -> Iterator[Statement]:
    for statement in _statements(text, label, numbered=path is not None):
        where = f"{label}:{statement.location.line_num}" if path else label
        line = statement.location.line_content
        if isinstance(statement, config_parser.BindingStatement):
            key = statement.scope, statement.selector, statement.arg_name
            optional, recorded = _OPTIONAL.search(line), text.startswith(OPERATIVE)
            yield Binding(
                *key,
                statement.value,
                where,
                path,
                bool(optional),
                recorded,
                optional[1] if optional else None,
            )
        elif isinstance(statement, config_parser.ImportStatement):
            if statement.module.startswith("__gin__"):
                raise ConfigError(
                    f"{where}: dynamic registration is not supported; register the class or function with "
                    "gin.configurable or registry.register, and import its module"
                )
            if statement.module != _FOR_PLAIN_GIN:
                folders = [*map(Path, _FOUND_IN.findall(line)), *([path.parent] if path else []), Path.cwd()]
                if run is not None:
                    require_trusted(statement.module, run, folders, where)
                yield _import(statement.module, folders, where)
        elif isinstance(statement, config_parser.IncludeStatement):
            try:
                included = find_config(statement.filename, path.parent if path else None)
                if included == path:  # A user's gscan.gin may extend the bundled file of that name.
                    included = find_config(bundled_folder() / Path(statement.filename).name)
            except ConfigError as error:
                raise ConfigError(f"{where}: {error}") from None
            if included in parents or len(parents) >= MAX_INCLUDE_DEPTH:
                raise ConfigError(f"{where}: includes form a cycle, or nest over {MAX_INCLUDE_DEPTH} deep")
            yield from read(included, parents, run)


def _import(module: str, folders: list[Path], where: str) -> Import:
    """Import an installed module, or else one that lies in the first of `folders` to have it."""
    top = module.partition(".")[0]
    finder = importlib.machinery.PathFinder
    near = next(
        ((folder, spec) for folder in folders if (spec := finder.find_spec(top, [str(folder)]))), None
    )
    if near and top not in sys.modules and importlib.util.find_spec(top) is None:
        sys.path.append(str(near[0]))
        ADDED_FOLDERS.add(str(near[0]))
    try:
        with unlocked():
            importlib.import_module(module)
    except (ImportError, SyntaxError) as error:
        raise ConfigError(f"{where}: cannot import {module}: {error}") from None
    if near and top != "zoo" and near[1].origin == getattr(sys.modules[top], "__file__", None):
        return Import(module, near[0])
    return Import(module)
