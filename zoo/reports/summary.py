"""Writes a study's whole report."""

import base64
import html
from collections.abc import Sequence
from pathlib import Path

from zoo._outputs import require_replaceable, sealed, starts_with, unedited
from zoo._storage import atomic, write_text
from zoo.reports import charts, formats, tables
from zoo.reports.records import read_records

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: left; white-space: nowrap }
td:last-child { white-space: normal; min-width: 8rem }
.quoted { color: #666; font-style: italic }
p { color: #666; font-size: 13px }
img { max-width: 100% }
"""
_OURS = {
    "report.md": unedited(rb"# .*\n## Every seed\n.*Student's t\.\n"),
    "report.tex": unedited(rb"% Needs \\usepackage\{booktabs\}\.\n\\begin\{table\}.*\\end\{table\}\n"),
    "report.csv": starts_with(rb"condition,split,metric,seeds,mean,sd,ci95_low,"),
    "report.html": unedited(rb"<!doctype html>.*<h2>Every seed</h2>.*</html>\n"),
}


def require_room(out: Path) -> None:
    """Refuse a folder in which a report would replace someone's work."""
    for name, ours in _OURS.items():
        require_replaceable(out / name, ours)


def write_report(folder: Path, out: Path, *, beside: Sequence[Path] = (), pdf: bool = False) -> str:
    """Write `report.md`, `.tex`, `.csv` and `.html`, and return the main tables as Markdown.

    With `pdf`, each chart is also written as `report-NAME.pdf`.
    """
    records = read_records(folder, *beside)
    require_room(out)
    scores = [tables.scores(records, table) for table in records.study.tables]
    main = [table.sheet() for table in scores] + [tables.tests(records)] * bool(records.study.tests)
    details = tables.details(records)
    sheets = [*main, tables.methods(records), details]

    sections = [f"## {formats.markdown_text(sheet.title)}\n\n{formats.markdown(sheet)}" for sheet in sheets]
    texts = {
        "report.md": sealed(
            "\n".join([f"# {formats.markdown_text(records.study.title)}\n", *sections, ""]), "<!-- {} -->"
        ),
        "report.tex": sealed(
            "\n".join(["% Needs \\usepackage{booktabs}.", *map(formats.latex, main)]), "% {}"
        ),
        "report.csv": formats.comma_separated(details),
    }

    parts = [formats.html_table(sheet) for sheet in sheets]
    for number, table in enumerate(scores):
        parts[number] += _image(charts.bar_chart(table), f"Bar chart: {table.title}")
    if (curves := charts.learning_curves(records)) is not None:
        parts.insert(len(main), "<h2>Learning curves</h2>" + _image(curves, "Accuracy through training"))
    title = html.escape(records.study.title)
    head = f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    texts["report.html"] = sealed("\n".join([head, f"<h1>{title}</h1>", *parts, "</html>\n"]), "<!-- {} -->")
    if pdf:
        figures = {f"table-{n}": charts.bar_chart(table, "pdf") for n, table in enumerate(scores, 1)}
        _write_pdfs(out, figures | {"curves": charts.learning_curves(records, "pdf")})
    for name, text in texts.items():
        write_text(out / name, text)
    return "\n".join(sections[: len(main)])


def _write_pdfs(out: Path, figures: dict[str, bytes | None]) -> None:
    files = {out / f"report-{name}.pdf": content for name, content in figures.items() if content is not None}
    for path in files:
        require_replaceable(path, charts.is_our_pdf)
    for path, content in files.items():
        with atomic(path) as file:
            file.write(content)


def _image(png: bytes, description: str) -> str:
    return f'\n<img alt="{html.escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
