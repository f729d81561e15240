import csv
import json
import shlex
import shutil

import pytest

from support import ROOT
from zoo.cli import main
from zoo.experiments.notes import doubts, pooled
from zoo.experiments.study import Study, Table
from zoo.reports import charts, formats, tables
from zoo.reports.records import read_records
from zoo.reports.statistics import estimate, t_test

TITLE = "<script>x</script> & 50%_off | $a$"


@pytest.fixture
def study(tmp_path):
    """Made-up records, with round figures."""
    scores = {"high": [0.8, 0.9, 1.0], "low": [0.4, 0.5, 0.6], "untrained": [0.1, 0.2, 0.3]}
    tests = [("high", other, "test", "accuracy") for other in ("low", "untrained")]
    Study(dict.fromkeys(scores, ()), title=TITLE, tables=[Table(title=TITLE)], tests=tests, learned=0.9).save(
        tmp_path
    )
    for name, values in scores.items():
        for seed, value in enumerate(values):
            metrics = {
                "train": {"accuracy": 0.5 if name == "untrained" else 1},
                "test": {"accuracy": value},
                "=1+1": {"accuracy": 0},
            }
            record = {
                "format": 1,
                "seed": seed,
                "steps": 5,
                "seconds": 60,
                "metrics": metrics,
                "quoted": "situated/put_fixed",
            }
            (folder := tmp_path / name / f"seed-{seed}").mkdir(parents=True)
            (folder / "results.json").write_text(
                json.dumps(record | {"curves": {"accuracy/test": [[5, value]]}}), "utf-8-sig"
            )
    return tmp_path


def test_statistics_against_values_from_tables():
    mean, sd, seeds, interval = estimate([0.8, 0.9, 1.0])
    assert (mean, sd, seeds, *interval) == pytest.approx((0.9, 0.1, 3, 0.8, 1.0), abs=1e-4)
    assert estimate([0, 1] * 50).interval == pytest.approx((0.402, 0.598), abs=0.015)
    assert estimate([1, 1, 1, 0.2]).interval == pytest.approx((0.4, 1))
    assert t_test([0.8, 0.9, 1.0], [0.4, 0.5, 0.6]) == pytest.approx((4.899, 4, 0.00805), abs=1e-3)
    assert estimate([0.5]) == (0.5, None, 1, None)
    assert t_test([1, 1], [1, 1]) is None


def test_the_four_formats(cli, study):
    printed = cli("report", study)
    assert "| high | 3 | 100.00 ± 0.00 | 90.00 ± 10.00 |" in printed
    assert "| Grid world | quoted | 99.00 | 40.00 ± 14.00 |" in printed
    assert "| +40.00 | t(4) = 4.90 | 0.008 | higher |" in printed
    assert "open: training score under 90%" in printed
    assert r"90.00 $\pm$ 10.00" in (study / "report.tex").read_text()
    row = next(
        row
        for row in csv.DictReader((study / "report.csv").read_text().splitlines())
        if row["split"] == "test"
    )
    assert (row["ci95_low"], row["values"]) == ("0.80000", "0.80000 0.90000 1.00000")
    page = (study / "report.html").read_text()
    assert page.count('src="data:image/png') == page.count("src=") == 2


def test_a_users_text_stays_text(cli, study):
    cli("report", study)
    assert "<script>" not in (study / "report.html").read_text()
    assert r"\<script>x\</script> \& 50%\_off \|" in (study / "report.md").read_text()
    assert r"\& 50\%\_off \textbar{} \$a\$" in (study / "report.tex").read_text()
    assert ",'=1+1," in (study / "report.csv").read_text()


def test_copied_records_give_the_same_report(cli, study, tmp_path_factory):
    records = tmp_path_factory.mktemp("records")
    assert cli("report", study, "--records", records) == cli("report", records)


def test_samples_of_splits_of_different_sizes_share_one_note(cli, study):
    for path in study.glob("high/*/results.json"):
        record = json.loads(path.read_text("utf-8-sig"))
        for split, size in (("train", 9000), ("test", 7000)):
            record["metrics"][split] |= {"episodes": 2000, "qualifiers": {"sample_of": size}}
        path.write_text(json.dumps(record | {"history": {}}))
    assert "| train, test: 2,000 examples sampled |" in cli("report", study)


def test_the_score_on_the_unseen_part_counts_the_seeds_that_saw_nothing():
    split = {"qualifiers": {"holds_out": "examples"}}
    leaky = split | {"accuracy": 0.75, "seen": 0.5, "unseen_accuracy": 0.5}
    clean = split | {"accuracy": 0.9, "seen": 0.0}
    assert doubts(pooled([leaky, clean])) == ["25% seen in training, 70.00 on the unseen part"]
    assert doubts(pooled([clean | {"seen": 1.0}])) == ["100% seen in training, none unseen"]


def test_a_damaged_record_is_named(cli, study):
    (study / "low/seed-1/results.json").write_text("{")
    assert "low/seed-1/results.json: not valid JSON" in cli("report", study, status=2)


def test_a_condition_has_one_color_and_a_readable_label_in_every_chart(study, monkeypatch):
    figures = []
    monkeypatch.setattr(charts, "_finish", lambda figure, format: figures.append(figure))
    records = read_records(study)
    names = ["gscan,noise=0.1,INPUT=regularizer.erl", "gscan,noise=0.3,INPUT=regularizer.erl", "no_words"]
    records = records._replace(runs=dict(zip(names, records.runs.values(), strict=True)))
    for run in records.runs[names[1]]:
        run["metrics"]["test"]["chance"] = 0.5
    charts.bar_chart(tables.scores(records, Table(conditions=names[1:])))
    charts.learning_curves(records)
    bars, lines = (
        dict(zip(*figure.axes[0].get_legend_handles_labels()[::-1], strict=True)) for figure in figures
    )
    for label in (" gscan, noise 0.3, input erl", " no words"):
        assert bars[label][0].get_facecolor() == tuple(lines[label].get_color())
    assert (lines["chance"].get_ydata()[0], "chance" in bars) == (50, True)


def test_charts_are_offered_as_pdf(cli, study):
    cli("report", study, "--pdf")
    files = sorted(study.glob("*.pdf"))
    assert [(file.name, file.read_bytes()[:4]) for file in files] == [
        ("report-curves.pdf", b"%PDF"),
        ("report-table-1.pdf", b"%PDF"),
    ]


def test_signs_in_a_name_stay_text_in_markdown():
    assert formats.markdown_text("~~a~~ $b$") == r"\~\~a\~\~ \$b\$"


def test_a_seed_counts_once_and_each_command_of_the_method_loads(tmp_path):
    folder = shutil.copytree(ROOT / "results/gscan_data_efficiency", tmp_path / "study")
    condition = next(iter(before := read_records(folder).runs))
    manifest = json.loads((folder / "study.json").read_text())
    shutil.copytree(folder / condition / f"seed-{manifest['seeds'][0]}", folder / condition / "seed-99")
    (folder / "study.json").write_text(json.dumps(manifest | {"seeds": [*manifest["seeds"] * 2, 99]}))
    records = read_records(folder)
    assert records.runs == before
    for *_, command in tables.methods(records).rows[1:]:
        assert main(["config", *shlex.split(" ".join(command.split()))]) == 0
