"""Rewrites the generated parts of the README and the docs from `results/` and the registry.

A generated part lies between `<!-- begin: WHAT -->` and `<!-- end -->`. A test checks that none is stale.
"""

import functools
import inspect
import json
import pkgutil
import re
from pathlib import Path
from typing import Any

import numpy as np

import registry
from zoo import catalog
from zoo._pretrained import FOLDER, pretrained_names
from zoo.bench._timing import Figure, footnotes, rows
from zoo.experiments.study import Table
from zoo.reports import tables
from zoo.reports.formats import markdown
from zoo.reports.quoted import quote, spell
from zoo.reports.records import Records, read_records
from zoo.reports.statistics import equivalence_p, t_test
from zoo.reports.tables import Sheet

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_GSCAN_PAPER = "Grounded Compositional Generalization with Environment Interactions"
_MARGIN = 0.1  # Of a claim of no difference: half of the smallest effect that the paper claims.
_PART = re.compile(r"(<!-- begin: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


@functools.cache
def _records(study: str) -> Records:
    return read_records(ROOT / "results" / study)


def scores(study: str, number: str = "0", short: str = "") -> str:
    """`short` is for a study's later tables, which share the first one's method."""
    records = _records(study)
    sheet = tables.scores(records, records.study.tables[int(number)]).sheet()
    table = markdown(Sheet("", [[cell.replace(" ± ", "±") for cell in row] for row in sheet.rows]))
    note = sheet.note.removeprefix("Percent, mean ± SD.").replace(_GSCAN_PAPER, "the paper")
    return table if short else f"{table}\n{method(study).strip()}{note}\n"


def _cpu_vendor(runs: list[dict[str, Any]]) -> str:
    """Enough of each processor's name to tell our machines apart."""
    return " or ".join(sorted({run["machine"]["processor"].split()[0].removesuffix("(R)") for run in runs}))


def method(*studies: str) -> str:
    def span(values: list[float], form: str) -> str:
        return " to ".join(dict.fromkeys(format(value, form) for value in (min(values), max(values))))

    lines = []
    for study in studies:
        runs = [run for condition in _records(study).runs.values() for run in condition]
        data = f" --data {_records(study).study.data}" if _records(study).study.data else ""
        budget = f"{span([run['steps'] for run in runs], ',')} {runs[0]['unit']}"
        minutes = span([run["cpu_seconds"] / 60 for run in runs], ".1f")
        command = f"zoo study --gin gin/studies/{study}.gin{data} --out runs/{study}"
        lines.append(f"`{command}`: {budget}, {minutes} minutes on {_cpu_vendor(runs)}.")
    return "\n".join(lines) + "\n"


def headline(*names: str) -> str:
    """Means alone, of conditions from several studies. Each name is `study/condition`."""
    body = []
    for study, condition in (name.split("/") for name in names):
        records = _records(study)
        found = tables.scores(records, Table(conditions=[condition]))
        config = " ".join(f"`{line.removeprefix('gin/')}`" for line in records.study.conditions[condition])
        body.append(
            [config, str(found.rows[0].seeds), *(f"{found.rows[0].figures[s][0]:.1f}" for s in found.columns)]
        )
    return _plain([["Config", "Seeds", *found.columns.values()], *body])


def leaderboard(*names: str) -> str:
    """Our conditions, each as `study/condition`, and then in a table of their own the keys of quoted figures."""
    ours, quoted = [], [found for name in names if (found := quote(name))]
    for study, condition in (name.split("/") for name in names if not quote(name)):
        found = tables.scores(_records(study), Table(conditions=[condition]))
        columns = {split: name for split, name in found.columns.items() if split in quoted[0].figures}
        row = found.rows[0]
        ours.append([condition, str(row.seeds), *(spell(row.figures[split]) for split in columns)])
    theirs = [[row.label, *(spell(row.figures.get(split)) for split in columns)] for row in quoted]
    both = (
        [["Ours, on generated data", "Seeds", *columns.values()], *ours],
        [["Quoted, on the published data", *columns.values()], *theirs],
    )
    sources = "; ".join(dict.fromkeys(row.source for row in quoted)).replace(_GSCAN_PAPER, "the paper")
    return "\n".join(map(_plain, both)).replace(" ± ", "±") + f"\nQuoted from: {sources}.\n"


def _runs(name: str) -> list[dict[str, Any]]:
    """The records of `study/condition`."""
    study, condition = name.split("/")
    return _records(study).runs[condition]


def _train_and_test(name: str, metric: str = "accuracy", held_out: str = "test") -> list[np.ndarray]:
    runs = _runs(name)
    return [np.array(tables.values(runs, split, metric)) for split in ("train", held_out)]


def _means(train: np.ndarray, test: np.ndarray) -> str:
    return f"{100 * train.mean():.0f} / {100 * test.mean():.0f} (n={len(test)})" if len(test) else "not run"


def _help_layout() -> dict[str, Any]:
    return json.loads((ROOT / "docs" / "help.json").read_text())


def worth_of_help() -> str:
    layout = _help_layout()

    def cell(name: str) -> str:
        budget = "".join(f", {run['steps'] / 1e6:g}M" for run in _runs(name)[:1])
        return _means(*_train_and_test(name)) + budget

    body = [
        [task, *(cell(names[column]) if column in names else "" for column in layout["columns"])]
        for task, names in layout["rows"].items()
    ]
    return _plain([["Task", *layout["columns"]], *body])


def _modular_rows(table: str) -> dict[str, list[str]]:
    return json.loads((ROOT / "docs" / "modular.json").read_text())[table]


def _each_seed(name: str, held_out: str = "test") -> str:
    train, test = (100 * scores for scores in _train_and_test(name, held_out=held_out))
    seeds = ", ".join(f"{score:.0f}" for score in test)
    return f"{train.mean():.1f} / **{test.mean():.1f}** ({seeds})" if seeds else "not run"


def modular(table: str) -> str:
    """The modular agent on both splits, beside the paper."""
    body = [
        [task, _each_seed(first), _each_seed(second), paper]
        for task, (first, second, paper) in _modular_rows(table).items()
    ]
    return _plain([["Task", "Paper's split", "Second split", "Paper, test"], *body])


def agents_headline(*names: str) -> str:
    """Means alone, on the paper's split. Each row is named by its modular condition."""
    tasks = {first: (task, paper) for task, (first, _, paper) in _modular_rows("pointing").items()}
    body = []
    for name in names:
        helped = _help_layout()["rows"][tasks[name][0]]
        conditions = (helped.get("The paper's conditions"), helped["Bundled help"], name)
        body.append([*tasks[name], *(_means(*_train_and_test(c)) if c else "not run" for c in conditions)])
    return _plain([["Task", "Paper, test", "Reward alone", "With an expert", "Our modular agent"], *body])


def modular_ablations() -> str:
    body = [[agent, *map(_each_seed, names)] for agent, names in _modular_rows("ablations").items()]
    return _plain([["Agent", "Negation, 6 words", "Putting 3 of 10"], *body])


def identity_probe() -> str:
    body = []
    for condition, seeds in json.loads((ROOT / "results" / "identity_probe.json").read_text()).items():
        memory, verb = ([100 * found[source] for found in seeds.values()] for source in ("memory", "verb"))
        each = ", ".join(f"{score:.0f}" for score in memory)
        body.append([condition, f"**{np.mean(memory):.0f}** ({each})", f"{np.mean(verb):.0f}"])
    return _plain([["Condition", "From the memory", "From the verb alone"], *body])


def claims() -> str:
    table = [["Section", "Claim", "Paper", "Ours", "Help", "Statistics", "Verdict"]]
    for claim in json.loads((ROOT / "docs" / "claims.json").read_text()):
        sides = [_train_and_test(name, claim.get("metric", "accuracy")) for name in claim["conditions"]]
        ours = " against ".join(f"{100 * compared.mean():.0f}" for compared in _compared(claim, sides))
        heading = [claim["section"], claim["claim"], claim["paper"]]
        table.append([*heading, f"{ours} (n={len(sides[0][1])})", claim["help"], *_verdict(claim, sides)])
    return _plain(table)


def _compared(claim: dict[str, Any], sides: list[list[np.ndarray]]) -> list[np.ndarray]:
    return [train - test if claim["expect"] == "same gap" else test for train, test in sides]


def _verdict(claim: dict[str, Any], sides: list[list[np.ndarray]]) -> tuple[str, str]:
    if any(len(test) < 2 for _, test in sides):
        return "", "open: too few seeds"
    if claim["expect"] == "high":
        shown, settled, holds = "", True, sides[0][1].mean() >= 0.9
    else:
        first, second = (compared.tolist() for compared in _compared(claim, sides))
        found = t_test(first, second)
        shown = f"t({found.degrees}) = {found.t:.2f}, p = {found.p:.2g}" if found else "no variance"
        settled = found is not None and found.p < 0.05
        holds = settled and found.t > 0
        if claim["expect"] != "higher" and found:
            p = equivalence_p(first, second, _MARGIN)
            shown, settled, holds = f"{shown}; equivalence p = {p:.2g}", settled or p < 0.05, p < 0.05
    if any(train.mean() < claim.get("learned", 0.9) for train, _ in sides):
        return shown, "open: not learned at this budget"
    if not settled:
        return shown, "inconclusive"
    return shown, "reproduced" if holds else "not reproduced"


def bench() -> str:
    records = [json.loads(path.read_text()) for path in sorted((ROOT / "results").glob("bench*.json"))[::-1]]
    figures = [Figure(**figure) for record in records for figure in record["figures"]]
    machines = {f"{r['machine']['processor']}, torch {r['machine']['versions']['torch']}" for r in records}
    notes = "".join(f"- {note}\n" for note in footnotes(figures))
    return f"{_plain(rows(figures))}\n{notes}\nOne core of {' or '.join(sorted(machines))}.\n"


def room_policies() -> str:
    record = json.loads((ROOT / "results" / "room_policies.json").read_text())
    body = [
        [name, *(f"{100 * share:.1f}" for share in shares.values())]
        for name, shares in record["solved"].items()
    ]
    return _plain([["Task", *next(iter(record["solved"].values()))], *body])


def first_scene_files() -> str:
    record = json.loads((ROOT / "results" / "first_scene_files.json").read_text())
    body = []
    for file, seeds in record["scores"].items():
        sizes = [split["episodes"] for split in next(iter(seeds.values())).values()]
        found = 100 * np.array([[split["accuracy"] for split in run.values()] for run in seeds.values()])
        figures = (f"{np.average(found.mean(0), weights=sizes):.2f}", f"{found.min():.2f}")
        body.append([f"`{file}`", f"{sum(sizes):,}", str(len(seeds)), *figures])
    return _plain([["File", "Examples", "Seeds", "Mean", "Worst split of any seed"], *body])


def _successes(name: str) -> str:
    return ", ".join(f"{100 * score:.1f}" for score in _train_and_test(name)[1]) or "not run"


def _by_name(corner: str, rows: dict[str, dict[str, str]]) -> str:
    """A table from each row's cells, under the names of their columns."""
    header = [corner, *next(iter(rows.values()))]
    return _plain([header, *([name, *cells.values()] for name, cells in rows.items())])


def babyai() -> str:
    """A row for each level, from conditions that are named `LEVEL_DEMONSTRATIONS`."""
    rows: dict[str, dict[str, str]] = {}
    for condition in _records("babyai").study.conditions:
        level, count, *plain = condition.split("_")
        column = f"{int(count):,}" + ", not augmented" * bool(plain)
        rows.setdefault(level, {})[column] = _successes(f"babyai/{condition}")
    return _by_name("Level", rows)


def babyai_reward() -> str:
    def episodes(run: dict[str, Any]) -> float:
        frames, lengths = np.array(run["curves"]["episode_length"]).T
        return float((1 / np.interp(np.arange(run["steps"]), frames, lengths)).sum())

    body = [
        [
            condition,
            _successes(f"babyai_reward/{condition}"),
            ", ".join(f"{round(episodes(run), -3):,.0f}" for run in runs),
            ", ".join(f"{run['cpu_seconds'] / 60:.1f}" for run in runs),
        ]
        for condition, runs in _records("babyai_reward").runs.items()
    ]
    return _plain([["Level", "Success of each seed", "Episodes", "Core-minutes"], *body])


def babyai_held_out() -> str:
    """From conditions that are named `SPLIT_AGENT`."""
    rows: dict[str, dict[str, str]] = {}
    for condition in _records("babyai_held_out").study.conditions:
        split, _, agent = condition.rpartition("_")
        rows.setdefault(f"`{split}`", {})[agent] = _each_seed(f"babyai_held_out/{condition}", split)
    return _by_name("Split", rows)


def components() -> str:
    catalog.load()
    lines = []
    for kind in registry.kinds():
        lines.append(f"## {kind}\n")
        for entry in registry.entries(kind):
            settings = ", ".join(f"`{name}`" for name in entry.settings)
            path = f"{entry.target.__module__}.{entry.target.__name__}"
            lines.append(f"- **`{entry.selector}`**, `{path}`. {entry.summary} {settings}".strip())
        lines.append("")
    return "\n".join(lines)


def public_names() -> dict[str, list[str]]:
    """Under each heading of the API page, its names as `module:name`."""
    return json.loads((ROOT / "docs" / "api.json").read_text())


def api() -> str:
    lines = []
    for heading, paths in public_names().items():
        lines.append(f"## {heading}\n")
        for path in paths:
            target, (module, _, name) = pkgutil.resolve_name(path), path.partition(":")
            call = ""
            if inspect.isfunction(target):
                parameters = (
                    parameter for parameter in inspect.signature(target).parameters if parameter != "self"
                )
                call = f"({', '.join(parameters)})"
            described = inspect.isfunction(target) or inspect.isclass(target)
            summary = (
                " ".join((inspect.getdoc(target) or "").partition("\n\n")[0].split()) if described else ""
            )
            shown = f"run.{name.partition('.')[2]}" if "Experiment." in name else f"{module}.{name}"
            lines.append(f"- `{shown}{call}`" + f": {summary}" * bool(summary))
        lines.append("")
    return "\n".join(lines)


def pretrained() -> str:
    body = []
    for name in pretrained_names():
        record = json.loads((FOLDER / name / "results.json").read_text())
        names = {split: record["labels"].get(split, split).partition(":")[0] for split in record["metrics"]}
        found = [
            f"{names[split]} {100 * m['accuracy']:.1f}"
            for split, m in record["metrics"].items()
            if split != "dev"
        ]
        minutes = f"{record['cpu_seconds'] / 60:.1f}"
        body.append([f"`{name}`", str(record["seed"]), minutes, _cpu_vendor([record]), ", ".join(found)])
    return _plain([["Name", "Seed", "Core-minutes", "CPU", "Scores"], *body])


def _plain(table: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (table[0], ["---"] * len(table[0]), *table[1:]))


_MAKERS = {
    f.__name__: f
    for f in (
        scores,
        method,
        headline,
        leaderboard,
        claims,
        worth_of_help,
        modular,
        agents_headline,
        modular_ablations,
        identity_probe,
        bench,
        room_policies,
        first_scene_files,
        babyai,
        babyai_reward,
        babyai_held_out,
        components,
        api,
        pretrained,
    )
}


def refreshed(text: str) -> str:
    def fill(part: re.Match[str]) -> str:
        name, *arguments = part[2].split()
        return part[1] + _MAKERS[name](*arguments) + part[3]

    return _PART.sub(fill, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
