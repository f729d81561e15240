"""List components and bundled configs."""

import argparse
import json
from typing import Any

import registry
from zoo._pretrained import PREFIX, summaries


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind",
        nargs="?",
        default="*",
        metavar="KIND",
        help="a kind, 'config', 'pretrained', or a pattern like '*.lstm'",
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list")


def execute(arguments: argparse.Namespace) -> None:
    from zoo import catalog
    from zoo.config import bundled_configs

    catalog.load()
    items: list[dict[str, Any]] = [
        {
            "kind": entry.kind,
            "name": entry.name,
            "summary": entry.summary,
            "parameters": entry.defaults(),
            "explanations": entry.explanations,
        }
        for entry in registry.entries(arguments.kind)
    ]
    if arguments.kind in ("*", "config", "configs"):
        configs = bundled_configs().items()
        items += [
            {"kind": "config", "name": name, "summary": summary, "parameters": {}, "explanations": {}}
            for name, summary in configs
        ]
    if arguments.kind == "pretrained":
        items += [
            {
                "kind": "pretrained",
                "name": PREFIX + name,
                "summary": summary,
                "parameters": {},
                "explanations": {},
            }
            for name, summary in summaries().items()
        ]
    if not items:
        hint = registry.suggest(arguments.kind, [*registry.kinds(), "config", "pretrained"])
        raise registry.ConfigError(f"nothing matches {arguments.kind!r}{hint}")
    if arguments.json:
        print(json.dumps(items, indent=1))
        return
    names = [
        item["name"] if item["kind"] in ("config", "pretrained") else f"{item['kind']}.{item['name']}"
        for item in items
    ]
    for name, item in zip(names, items, strict=True):
        settings = ", ".join(
            key if value is None else f"{key}={value}" for key, value in item["parameters"].items()
        )
        print(f"{name:{max(map(len, names))}}  {item['summary']}" + (f"  ({settings})" if settings else ""))
        for key, text in item["explanations"].items():
            print(f"    {key}: {text}")
