"""An audit of splits, as plain text."""

from collections.abc import Mapping
from typing import Any

from zoo.experiments.notes import doubts
from zoo.reports.terminal import aligned

_SHARES = {
    "seen": "seen in training %",
    "seen_instructions": "its instructions seen %",
    "seen_steps": "its steps seen %",
    "expert": "expert %",
}
_EXAMPLES = 3


def audit_text(splits: Mapping[str, Mapping[str, Any]], every_instruction: bool = False) -> str:
    """A table with a column for each split, and then each split's instructions and doubts."""

    def percent(shares: list[float | None]) -> list[str]:
        return ["" if share is None else f"{100 * share:.1f}" for share in shares]

    audits = splits.values()
    rows = [["", *splits], ["instructions", *(f"{len(audit['instructions']):,}" for audit in audits)]]
    rows += [[label, *percent([audit.get(key) for audit in audits])] for key, label in _SHARES.items()]
    for name in dict.fromkeys(name for audit in audits for name in audit["floors"]):
        rows.append([f"floor: {name} %", *percent([audit["floors"].get(name) for audit in audits])])
    rows.append(["chance %", *percent([audit["chance"] for audit in audits])])
    lines = [aligned([row for row in rows if any(row[1:])])]
    for name, audit in splits.items():
        texts = audit["instructions"]
        shown = texts if every_instruction else texts[:: max(1, len(texts) // _EXAMPLES)][:_EXAMPLES]
        notes = doubts({"qualifiers": {key: value for key, value in audit.items() if value}})
        lines += ["", f"{name}: {'; '.join(notes)}" if notes else name]
        lines += [f"    {text or '(no instruction)'}" for text in shown]
    return "\n".join(lines)
