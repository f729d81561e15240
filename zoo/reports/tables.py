"""A study's records, arranged as tables of text."""

import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from zoo._vocabulary import SEEN
from zoo.config._statements import statements_of
from zoo.experiments._curves import ACCURACY
from zoo.experiments.notes import doubts, notes, pooled
from zoo.experiments.study import Table
from zoo.reports.quoted import quote, spell
from zoo.reports.records import Records
from zoo.reports.statistics import estimate, t_test

NOTES = "Notes"


class Sheet(NamedTuple):
    """Cells ready for any format. The first row is the header."""

    title: str
    rows: list[list[str]]
    note: str = ""


class Row(NamedTuple):
    label: str
    seeds: int | None  # None for a quoted row.
    figures: Mapping[str, list[float]]  # split -> percent: the mean, and the deviation if there is one
    number: int | None = None  # Its condition's place in the study, which gives it one color in every chart.
    notes: Sequence[str] = ()
    each_seed: Mapping[str, list[float]] | None = None  # split -> percent


class Scores(NamedTuple):
    """One of a study's tables, as numbers."""

    title: str
    columns: dict[str, str]  # split -> heading
    rows: list[Row]
    sources: list[str]
    chance: Mapping[str, list[float]]  # split -> percent, for each run that has a level
    doubts: Collection[str] = ()  # Those of the rows' notes that lower the worth of a score.

    def sheet(self) -> Sheet:
        """What qualifies every measured row alike stands under the table, unless it casts doubt on them."""
        measured = [row.notes for row in self.rows if row.seeds]
        shared = (
            [note for note in measured[0] if all(note in other for other in measured)] if measured else []
        )
        shared = [note for note in shared if note not in self.doubts]
        rows = [["Condition", "Seeds", *self.columns.values(), NOTES]]
        for row in self.rows:
            figures = (spell(row.figures.get(split)) for split in self.columns)
            own = "; ".join(note for note in row.notes if note not in shared)
            rows.append([row.label, "quoted" if row.seeds is None else str(row.seeds), *figures, own])
        if not any(row[-1] for row in rows[1:]):
            rows = [row[:-1] for row in rows]
        note = f" Ours: {'; '.join(shared)}." if shared else ""
        note += f" Quoted from: {'; '.join(self.sources)}." if self.sources else ""
        return Sheet(self.title, rows, f"Percent, mean ± SD.{note}")


def values(runs: Sequence[Mapping[str, Any]], split: str, metric: str) -> list[float]:
    found = (run["metrics"].get(split, {}).get(metric) for run in runs)
    return [value for value in found if isinstance(value, int | float)]


def _notes(
    runs: Sequence[Mapping[str, Any]], columns: Mapping[str, str], words: Callable[..., list[str]] = notes
) -> dict[str, str]:
    """Each note on these splits, and how it reads in a row: after the splits that it is about, unless that is all."""
    about: dict[str, list[str]] = {}
    scored = {split: [run["metrics"][split] for run in runs if split in run["metrics"]] for split in columns}
    for split, found in scored.items():
        short = [f"scored in {len(found)} of {len(runs)} seeds"] if 0 < len(found) < len(runs) else []
        if apart := [run["metrics"][split + SEEN] for run in runs if split + SEEN in run["metrics"]]:
            short.append(f"trained instructions are scored apart, as {split + SEEN} ({_mean(apart):.2f})")
        for note in [*short, *words(pooled(found))]:
            about.setdefault(note, []).append(columns[split])
    everywhere = sum(map(bool, scored.values()))
    return {
        note: note
        if len(names) >= everywhere or note.startswith("holds out")
        else f"{', '.join(names)}: {note}"
        for note, names in about.items()
    }


def _mean(scores: Sequence[Mapping[str, Any]]) -> float:
    return 100 * float(np.mean([found["accuracy"] for found in scores]))


def _labels(runs: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    """The names of splits on which all runs agree."""
    found = [run.get("labels", {}).items() for run in runs]
    return dict(set(found[0]).intersection(*found[1:])) if found else {}


def scores(records: Records, table: Table) -> Scores:
    conditions = {name: records.runs[name] for name in table.conditions or records.runs}
    measured = list(
        dict.fromkeys(split for runs in conditions.values() for run in runs for split in run["metrics"])
    )
    splits = list(table.splits or [split for split in measured if split != "dev"] or measured)
    every_run = [run for runs in conditions.values() for run in runs]
    labels = _labels(every_run)
    columns = {split: labels.get(split, split).partition(": ")[0] for split in splits}
    rows, sources, seen, doubtful = [], [], set(), set()

    def add_quote(key: str | None) -> None:
        if key not in seen and (found := quote(key, table.metric)) and set(found.figures) & set(splits):
            seen.add(key)
            rows.append(Row(found.label, None, found.figures))
            sources.append(found.source)

    for name, runs in conditions.items():
        estimates = {s: estimate(found) for s in splits if (found := values(runs, s, table.metric))}
        figures = {
            s: [100 * part for part in (e.mean, e.sd) if part is not None] for s, e in estimates.items()
        }
        worded = _notes(runs, columns)
        doubtful |= {worded[note] for note in _notes(runs, columns, doubts)}
        each = {split: [100 * value for value in values(runs, split, table.metric)] for split in splits}
        rows.append(
            Row(name, len(runs), figures, list(records.runs).index(name), list(worded.values()), each)
        )
        add_quote(runs[0].get("quoted") if runs else None)
    for key in table.quoted if all(run.get("benchmark", True) for run in every_run) else ():
        row = quote(key, table.metric)
        if row and not (labels and set(row.figures) - {*labels, *measured}):  # Not another benchmark's.
            add_quote(key)
    chance = {split: [100 * level for level in values(every_run, split, "chance")] for split in splits}
    return Scores(
        table.title,
        columns,
        rows,
        list(dict.fromkeys(sources)),
        chance if table.metric == "accuracy" else {},
        doubtful,
    )


def _trained(runs: Sequence[Mapping[str, Any]], metric: str) -> list[float]:
    """Each run's score on its training split, or else the end of its learning curve there."""
    curves = (run.get("curves", {}).get(f"{ACCURACY}train") for run in runs)
    return values(runs, "train", metric) or [curve[-1][1] for curve in curves if curve]


def tests(records: Records) -> Sheet:
    rows = [["Comparison", "Measure", "Difference", "t", "p", "Finding"]]
    for first, second, split, metric in records.study.tests:
        a, b = (values(records.runs[name], split, metric) for name in (first, second))
        trained = [_trained(records.runs[name], metric) for name in (first, second)]
        test = t_test(a, b)
        if any(found and np.mean(found) < records.study.learned for found in trained):
            finding = f"open: training score under {records.study.learned:.0%}"
        elif records.study.learned and a and b and not all(trained):
            finding = "open: no training score was measured"
        elif test is None:
            finding = "open: too few seeds" if min(len(a), len(b)) < 2 else "no variance to test"
        else:
            finding = "no significant difference" if test.p >= 0.05 else "higher" if test.t > 0 else "lower"
        difference = f"{100 * (np.mean(a) - np.mean(b)):+.2f}" if a and b else ""
        figures = [f"t({test.degrees}) = {test.t:.2f}", f"{test.p:.2g}"] if test else ["", ""]
        caveats = [
            f"{name}: {note}"
            for name in (first, second)
            for note in _notes(records.runs[name], {split: split}, doubts)
        ]
        finding = "; ".join([finding, *caveats])
        rows.append([f"{first} against {second}", f"{split} {metric}", difference, *figures, finding])
    return Sheet(
        "Tests", rows, "Student's t-test over seeds, two-sided, at p < 0.05. Differences are in points."
    )


def details(records: Records) -> Sheet:
    """Every measure of every condition, with its interval and each seed's value."""
    rows = [
        ["condition", "split", "metric", "seeds", "mean", "sd", "ci95_low", "ci95_high", "values", "notes"]
    ]
    for name, runs in records.runs.items():
        measures = dict.fromkeys(
            (split, key) for run in runs for split, found in run["metrics"].items() for key in found
        )
        for split, metric in measures:
            if metric != "episodes" and (found := values(runs, split, metric)):
                mean, sd, seeds, interval = estimate(found)
                numbers = ["" if x is None else f"{x:.5f}" for x in (mean, sd, *(interval or (None, None)))]
                each = " ".join(f"{x:.5f}" for x in found)
                rows.append(
                    [name, split, metric, str(seeds), *numbers, each, "; ".join(_notes(runs, {split: split}))]
                )
    return Sheet("Every seed", rows, "Fractions, with 95% confidence intervals from a bootstrap over seeds.")


def methods(records: Records) -> Sheet:
    """Each condition's command, budget and hardware."""
    rows = [["Condition", "Seeds", "Budget", "Core-minutes a run", "Arguments of zoo.run"]]
    for name, runs in records.runs.items():
        flags = [
            part
            for lines in records.study.conditions[name]
            for line in statements_of(lines)
            for part in ("--gin" if line.endswith(".gin") else "--bind", line)
        ]
        flags += ["--data", records.study.data] if records.study.data else []
        budgets = dict.fromkeys(f"{run['steps']:,} {run.get('unit', 'steps')}" for run in runs)
        minutes = (
            f"{np.mean([run.get('cpu_seconds', run['seconds']) for run in runs]) / 60:.1f}" if runs else ""
        )
        seeds = ", ".join(str(run["seed"]) for run in runs) or "not run"
        if runs and "policy" in runs[0]:
            rows.append([name, seeds, "unknown", "", f"none: zoo.evaluate_policy scored {runs[0]['policy']}"])
        else:
            rows.append([name, seeds, ", ".join(budgets), minutes, shlex.join(flags)])
    return Sheet("Method", rows, _hardware(records))


def _hardware(*studies: Records) -> str:
    """A note that names each machine of these studies once."""
    runs = [run for records in studies for condition in records.runs.values() for run in condition]
    machines = set()
    for machine in filter(None, (run.get("machine") for run in runs if "policy" not in run)):
        device = machine.get("gpu") or machine["processor"]
        machines.add(f"{device}, {machine['threads']} thread(s) a run, torch {machine['versions']['torch']}")
    return f"Hardware: {'; '.join(sorted(machines)) or 'not recorded'}."
