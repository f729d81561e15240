"""Write a study's tables as Markdown, LaTeX, CSV and one HTML page."""

import argparse

from zoo._storage import user_path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a study's folder, or one run's")
    parser.add_argument(
        "beside", nargs="*", metavar="DIR", help="more of them, or policies' records, to compare"
    )
    parser.add_argument("--out", metavar="DIR", help="where the report goes (default: the first folder)")
    parser.add_argument(
        "--records", metavar="DIR", help="also copy the small JSON records here, to commit them"
    )
    parser.add_argument("--pdf", action="store_true", help="also write each chart as a PDF")


def execute(arguments: argparse.Namespace) -> None:
    from zoo._progress import say
    from zoo.reports.records import copy_records
    from zoo.reports.summary import write_report

    folder = user_path(arguments.folder)
    out = user_path(arguments.out or folder)
    print(write_report(folder, out, beside=list(map(user_path, arguments.beside)), pdf=arguments.pdf))
    say(f"wrote report.md, report.tex, report.csv and report.html in {out}")
    if arguments.records:
        copy_records(folder, user_path(arguments.records))
