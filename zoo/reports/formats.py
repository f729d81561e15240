"""Sheets as Markdown, LaTeX, CSV and HTML. A user's text stays text in each."""

import html
import re

from zoo._csv import csv_text
from zoo.reports.tables import NOTES, Sheet

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "±": r"$\pm$",
    "\n": " ",
}


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]|&~$]|<(?! )|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def markdown(sheet: Sheet) -> str:
    header, *body = ([markdown_text(cell) for cell in row] for row in sheet.rows)
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
    return "\n".join([*lines, "", markdown_text(sheet.note)]).rstrip() + "\n"


def latex(sheet: Sheet) -> str:
    """A table that needs the booktabs package."""
    escape = str.maketrans(_LATEX)
    header, *body = (" & ".join(cell.translate(escape) for cell in row) + r" \\" for row in sheet.rows)
    caption = f"{sheet.title}. {sheet.note}".translate(escape)
    alignment = "".join(r"p{0.3\linewidth}" if name == NOTES else "r" for name in sheet.rows[0][1:])
    opening = rf"\begin{{tabular}}{{l{alignment}}}"
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{caption}}}",
        opening,
        r"\toprule",
        header,
        r"\midrule",
    ]
    return "\n".join([*lines, *body, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def comma_separated(sheet: Sheet) -> str:
    return csv_text(sheet.rows)


def html_table(sheet: Sheet) -> str:
    def line(row: list[str], tag: str) -> str:
        style = ' class="quoted"' if row[1:2] == ["quoted"] else ""
        return f"<tr{style}>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in row)}</tr>"

    rows = "\n".join([line(sheet.rows[0], "th"), *(line(row, "td") for row in sheet.rows[1:])])
    title, note = html.escape(sheet.title), html.escape(sheet.note)
    return f"<h2>{title}</h2>\n<div><table>\n{rows}\n</table></div>\n<p>{note}</p>"
