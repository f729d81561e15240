"""Check a GPU: train each family of model briefly, resume, compare with the CPU, and print the rates."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "device", nargs="?", default="auto", help="a torch device (default: a GPU if there is one)"
    )
    parser.add_argument("--only", nargs="+", metavar="FAMILY", help="these families alone")
    parser.add_argument("--quick", action="store_true", help="leave out the rates")


def execute(arguments: argparse.Namespace) -> int:
    import traceback

    from registry import suggest
    from zoo._progress import say
    from zoo.bench.device import FAMILIES, TOLERANCE, check
    from zoo.errors import MissingExtra, ZooError
    from zoo.experiments.settings import choose_device
    from zoo.reports.terminal import aligned

    if unknown := set(arguments.only or ()) - FAMILIES.keys():
        raise ZooError(f"unknown family {min(unknown)!r}{suggest(min(unknown), FAMILIES)}")
    if (device := str(choose_device(arguments.device))) == "cpu":
        say("no GPU is in use, so this compares the CPU with itself")
    rows = [["Family", "Verdict", "Unit", f"{device}, a second", "One CPU core", "Difference"]]
    for family in arguments.only or FAMILIES:
        say(f"checking: {family}")
        try:
            unit, *rates, difference = check(family, device, arguments.quick)
        except MissingExtra as error:
            say(str(error))
            rows.append([family, "skipped", "", "", "", ""])
        except Exception:  # A device can fail in any way, and the other families are still worth checking.
            say(traceback.format_exc())
            rows.append([family, "FAILED", "", "", "", ""])
        else:
            shown = ["" if rate is None else f"{rate:,.1f}" for rate in rates]
            rows.append(
                [family, "ok" if difference <= TOLERANCE else "DIFFERS", unit, *shown, f"{difference:.1e}"]
            )
    print(aligned(rows, left=3))
    return int(any(row[1].isupper() for row in rows[1:]))
