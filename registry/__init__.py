"""Name -> component. One decorator gives a component its registry name and its gin name."""

from registry._annotations import Count, Fraction, Kind, Natural, NonNegative, Positive, Range, complaint
from registry._entries import ConfigError, Entry, Setting, entries, get, kinds, register, suggest

__all__ = [
    "ConfigError",
    "Count",
    "Entry",
    "Fraction",
    "Kind",
    "Natural",
    "NonNegative",
    "Positive",
    "Range",
    "Setting",
    "complaint",
    "entries",
    "get",
    "kinds",
    "register",
    "suggest",
]
