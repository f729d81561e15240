"""Writes a study's whole report."""

import base64
import html
from pathlib import Path

from zoo._storage import atomic, write_text
from zoo.reports import charts, formats, tables
from zoo.reports.records import read_records

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
div { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .6rem; border-bottom: 1px solid #ddd; text-align: left; white-space: nowrap }
.quoted { color: #666; font-style: italic }
p { color: #666; font-size: 13px }
img { max-width: 100% }
"""


def write_report(folder: Path, out: Path, *, pdf: bool = False) -> str:
    """Write `report.md`, `.tex`, `.csv` and `.html`, and return the main tables as Markdown.

    With `pdf`, each chart is also written as `report-NAME.pdf`.
    """
    records = read_records(folder)
    scores = [tables.scores(records, table) for table in records.study.tables]
    main = [table.sheet() for table in scores] + [tables.tests(records)] * bool(records.study.tests)
    details = tables.details(records)
    sheets = [*main, tables.methods(records), details]

    sections = [f"## {formats.markdown_text(sheet.title)}\n\n{formats.markdown(sheet)}" for sheet in sheets]
    write_text(out / "report.md", "\n".join([f"# {formats.markdown_text(records.study.title)}\n", *sections]))
    write_text(out / "report.tex", "\n".join(["% Needs \\usepackage{booktabs}.", *map(formats.latex, main)]))
    write_text(out / "report.csv", formats.comma_separated(details))

    parts = [formats.html_table(sheet) for sheet in sheets]
    for number, table in enumerate(scores):
        parts[number] += _image(charts.bar_chart(table), f"Bar chart: {table.title}")
    if (curves := charts.learning_curves(records)) is not None:
        parts.insert(len(main), "<h2>Learning curves</h2>" + _image(curves, "Accuracy through training"))
    title = html.escape(records.study.title)
    head = f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}</style>'
    write_text(out / "report.html", "\n".join([head, f"<h1>{title}</h1>", *parts, "</html>\n"]))
    if pdf:
        figures = {f"table-{n}": charts.bar_chart(table, "pdf") for n, table in enumerate(scores, 1)}
        for name, content in (figures | {"curves": charts.learning_curves(records, "pdf")}).items():
            if content is not None:
                with atomic(out / f"report-{name}.pdf") as file:
                    file.write(content)
    return "\n".join(sections[: len(main)])


def _image(png: bytes, description: str) -> str:
    return f'\n<img alt="{html.escape(description)}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'
