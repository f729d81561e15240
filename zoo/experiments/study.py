"""A study: named conditions times seeds, and the tables and tests to make of them."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from registry import ConfigError, Fraction, Kind, register, suggest
from zoo._published import check_quoted
from zoo._storage import read_document, write_document
from zoo.config import Bind, Config, binds, find_config, load_config, portable_name
from zoo.config._statements import normal_form, parse_list
from zoo.experiments._reported import ReportedNames
from zoo.experiments.folder import FORMAT, RunFolder
from zoo.experiments.settings import Seed, overrides

MAX_RUNS = 10_000
MANIFEST = "study.json"
_NAME = re.compile(r"\w[\w.,=+-]{0,119}")


@register("report", "table")
@dataclass(frozen=True, kw_only=True)
class Table:
    """A table of a study, with a row for each condition and a column for each split. Empty means all.

    Args:
        title: Its heading.
        conditions: The conditions to show.
        splits: The splits to show.
        metric: The score in its cells.
        quoted: Rows of published figures to add to those that the conditions name themselves.
    """

    title: str = "Accuracy"
    conditions: Sequence[str] = ()
    splits: Sequence[str] = ()
    metric: str = "accuracy"
    quoted: Sequence[str] = ()


@register("settings", "study")
@dataclass(frozen=True, kw_only=True)
class StudySettings:
    """Conditions times seeds.

    Args:
        conditions: Each name's gin files and bindings, read in order.
        title: The heading of the report.
        seeds: The seeds that every condition is run with.
        tables: The report's tables.
        tests: Comparisons by Student's t-test, each `(condition, condition, split, metric)`.
        learned: A test stays open unless both conditions reach this score on their training split.
    """

    conditions: Mapping[str, Sequence[str]]
    title: str = "Study"
    seeds: Sequence[Seed] = (0, 1, 2)
    tables: Sequence[Annotated[Any, Kind("report")]] = (Table,)
    tests: Sequence[tuple[str, str, str, str]] = ()
    learned: Fraction = 0.0


class Job(NamedTuple):
    condition: str
    seed: int

    def folder(self, root: Path) -> Path:
        return root / self.condition / f"seed-{self.seed}"


@dataclass(frozen=True)
class Study:
    """A study, ready to run. Each condition's first file is found from `base`, if it is relative."""

    conditions: Mapping[str, Sequence[str]]
    _: KW_ONLY
    title: str = "Study"
    seeds: Sequence[int] = (0, 1, 2)
    tables: Sequence[Table] = (Table(),)
    tests: Sequence[Sequence[str]] = ()
    learned: float = 0.0
    base: Path | None = None
    data: str | None = None

    def jobs(self) -> list[Job]:
        """One seed of every condition comes before a second of any."""
        return [Job(name, seed) for seed in self.seeds for name in self.conditions]

    def config(self, condition: str) -> Config:
        lines = self.conditions[condition]
        files = [
            find_config(line, self.base) if _is_file(line) else Bind(line, f"condition {condition}:")
            for line in lines
        ]
        last = max((index for index, line in enumerate(lines) if _is_file(line)), default=-1) + 1
        return load_config([*files[:last], *overrides(data=self.data), *files[last:]])

    def check(self, root: Path) -> dict[str, Config]:
        """Find every mistake before any run starts, and return each condition's config."""
        if not (self.conditions and self.seeds):
            raise ConfigError("a study needs at least one condition and one seed")
        if len(self.conditions) * len(self.seeds) > MAX_RUNS:
            raise ConfigError(f"the study has more than the limit of {MAX_RUNS:,} runs")
        for noun, names in (
            ("seed", list(self.seeds)),
            ("condition", [name.lower() for name in self.conditions]),
        ):
            if len(set(names)) < len(names):
                raise ConfigError(f"the study repeats the {noun} {Counter(names).most_common(1)[0][0]!r}")
        for name in self.conditions:
            if name.lower() == MANIFEST or re.fullmatch(r"report(-[\w-]+)?\.\w+", name.lower()):
                raise ConfigError(
                    f"the condition {name!r} names a folder, and the study has a file of that name"
                )
            if not _NAME.fullmatch(name):
                raise ConfigError(
                    f"the condition {name!r} names a folder: use up to 120 letters, digits and _.,=+-"
                )
        for name in itertools.chain(*(t.conditions for t in self.tables), *(test[:2] for test in self.tests)):
            if name not in self.conditions:
                raise ConfigError(
                    f"a table or test names the unknown condition {name!r}{suggest(name, self.conditions)}"
                )
        configs = {name: self.config(name) for name in self.conditions}
        _check_distinct(configs)
        for key in (key for table in self.tables for key in table.quoted):
            check_quoted(key, "report.table.quoted")
        for name, config in configs.items():
            if "run.seed" in config._written:
                raise ConfigError(
                    f"condition {name}: run.seed has no effect, as a study sets it; use --seeds"
                )
            check_quoted(config.root.factory()().quoted, f"condition {name}: run.quoted")
            # Seeds that this call leaves out still share the report's row.
            for folder in (root / name).glob("seed-*"):
                if (seed := folder.name.removeprefix("seed-")).isdecimal():
                    RunFolder(folder).check(with_seed(config, int(seed)))
        return configs

    def _with_names_checked(self, configs: Mapping[str, Config]) -> "Study":
        """Refuse a split or metric that no run will report, and put each split under its own name."""
        names = ReportedNames(configs)
        tables = []
        for table in self.tables:
            conditions = table.conditions or list(configs)
            names.metric(table.metric, conditions)
            tables.append(replace(table, splits=[names.split(split, conditions) for split in table.splits]))
        tests = []
        for *pair, split, metric in self.tests:
            for condition in pair:
                names.metric(metric, [condition])
                split = names.split(split, [condition])
            tests.append((*pair, split, metric))
        return replace(self, tables=tables, tests=tests)

    def save(self, root: Path) -> None:
        """Write the manifest. Conditions and seeds that the folder already has stay in it."""
        conditions = {
            name: [portable_name(find_config(line, self.base)) if _is_file(line) else line for line in lines]
            for name, lines in self.conditions.items()
        }
        seeds = list(self.seeds)
        if (root / MANIFEST).exists():
            earlier = Study.open(root)
            conditions |= {
                name: list(lines) for name, lines in earlier.conditions.items() if name not in conditions
            }
            seeds = sorted({*seeds, *earlier.seeds})
        content = asdict(self) | {
            "conditions": conditions,
            "seeds": seeds,
            "data": self.data and Path(self.data).name,
        }
        del content["base"]
        write_document(root / MANIFEST, FORMAT, content)

    @classmethod
    def open(cls, root: Path) -> "Study":
        content = read_document(root / MANIFEST, FORMAT, required=("conditions", "seeds", "tables"))
        try:
            return msgspec.convert(content, cls)
        except msgspec.ValidationError as error:
            raise ConfigError(f"{root / MANIFEST}: not a study's manifest: {error}") from None


def _check_distinct(configs: Mapping[str, Config]) -> None:
    seen: dict[str, str] = {}
    for name, config in configs.items():
        bindings = sorted(
            (key, normal_form(value)) for key, value in config.bindings().items() if key != "run.quoted"
        )
        if (twin := seen.setdefault(repr(bindings), name)) != name:
            raise ConfigError(
                f"the conditions {twin!r} and {name!r} have the same config; a binding or sweep that is given "
                "to the whole study overrides a condition's own"
            )


def with_seed(config: Config, seed: int) -> Config:
    return replace(config, root=replace(config.root, settings=config.root.settings | {"seed": seed}))


def load_study(
    files: Sequence[str | os.PathLike[str]], bindings: Sequence[str] = (), sweeps: Sequence[str] = ()
) -> Study:
    """Read a study's gin files. A run's gin files make a study of one condition.

    Bindings of `study` and `report.table` apply to the study, and all others to each of its runs.
    Each sweep, such as `'regularizer.entreg.noise = [0.1, 0.3]'`, multiplies the conditions.
    """
    paths = [find_config(file) for file in files]
    ours = [Bind(text) for text in bindings if binds(Bind(text), "settings.study", "report.table")]
    theirs = [text for text in bindings if Bind(text) not in ours]
    studies = [path for path in paths if binds(path, "settings.study")]
    overlays = [str(path) for path in paths if path not in studies]
    if not studies:
        ours.insert(
            0, Bind(f"study.title = {paths[0].stem!r}\nstudy.conditions = {{{_slug(paths[0].stem)!r}: []}}")
        )
    settings: StudySettings = load_config([*studies, *ours], "study").root.factory()()
    study = Study(
        {name: [*lines, *overlays, *theirs] for name, lines in settings.conditions.items()},
        title=settings.title,
        seeds=settings.seeds,
        tables=[table() for table in settings.tables],
        tests=settings.tests,
        learned=settings.learned,
        base=studies[0].parent if studies else None,
    )
    swept = Counter(sweep.partition("=")[0].strip() for sweep in sweeps)
    if repeated := [name for name, count in swept.items() if count > 1]:
        raise ConfigError(f"--sweep: {repeated[0]} is swept twice; give all of its values in one list")
    for sweep in sweeps:
        study = _swept(study, sweep)
    return study


def _is_file(line: str) -> bool:
    return line.endswith(".gin")


def _slug(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", text).strip("_")[:40] or "empty"


def _swept(study: Study, sweep: str) -> Study:
    name, _, text = (part.strip() for part in sweep.partition("="))
    values = parse_list(text)
    if not values:
        raise ConfigError(f"--sweep {sweep!r}: write a name and a list, as in 'run.steps = [100, 200]'")
    if name.endswith("run.seed"):
        raise ConfigError(f"--sweep {sweep!r}: a study sets the seed itself; use --seeds")
    if len(study.conditions) * len(values) > MAX_RUNS:
        raise ConfigError(f"the study has more than the limit of {MAX_RUNS:,} runs")
    labels = [f"{_slug(name.rpartition('.')[2])}={_slug(value)}" for value in values]
    if len(set(labels)) < len(labels):
        labels = [f"{label}-{number}" for number, label in enumerate(labels)]

    def variants(conditions: Sequence[str]) -> list[str]:
        return [f"{condition},{label}" for condition in conditions for label in labels]

    lines = [[*lines, f"{name} = {value}"] for lines in study.conditions.values() for value in values]
    return replace(
        study,
        conditions=dict(zip(variants(list(study.conditions)), lines, strict=True)),
        tables=[replace(table, conditions=variants(table.conditions)) for table in study.tables],
        tests=[(f"{a},{label}", f"{b},{label}", *rest) for a, b, *rest in study.tests for label in labels],
    )
