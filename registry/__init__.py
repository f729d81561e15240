"""Name -> component. One decorator gives a component its registry name and its gin name."""

from registry._annotations import (
    Count,
    Describes,
    Fraction,
    InputFile,
    Kind,
    NamesCode,
    Natural,
    Needs,
    NonNegative,
    Positive,
    Range,
    Sense,
    complaint,
)
from registry._entries import ConfigError, Entry, Setting, entries, get, kinds, register, suggest

__all__ = [
    "ConfigError",
    "Count",
    "Describes",
    "Entry",
    "Fraction",
    "InputFile",
    "Kind",
    "NamesCode",
    "Natural",
    "Needs",
    "NonNegative",
    "Positive",
    "Range",
    "Sense",
    "Setting",
    "complaint",
    "entries",
    "get",
    "kinds",
    "register",
    "suggest",
]
