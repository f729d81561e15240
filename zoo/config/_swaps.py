"""Keeps a config's other settings when a later file or binding swaps one of its parts.

Gin binds a setting to a component's name, so a swap would send every setting of the slot back to its
default. Here the tree is walked after each file and each `--bind`. Where a slot has changed hands, the old
part's bindings are copied to the new one, and whatever cannot be copied is named in a warning.
"""

import contextlib
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from registry import ConfigError, Entry, Kind, Sense
from registry._annotations import mark_of
from zoo.config._parts import Part, leaves
from zoo.config._statements import Binding, Everywhere, Reference, display_name, is_bundled, normal_form
from zoo.config._user_gin import lookup
from zoo.config._walk import Table, Walk, in_force, misfit, whole_numbers


class _Notice(NamedTuple):
    text: str
    stands: Callable[[Walk], bool]  # Whether it is still true of the final config.


class History:
    """The table of bindings as it grows, and what each step did to the tree of parts."""

    def __init__(self, root: Entry) -> None:
        self.table: Table = {}
        self.ever_used: set[Binding] = set()
        self.notices: list[_Notice] = []
        self._root = root
        self._tree: Part | None = None
        self._reached: set[tuple[str, str]] = set()
        self._order: dict[Binding, int] = {}
        self._written: set[tuple[str, str]] = set()
        self._new: list[Binding] = []
        self._successors: dict[tuple[str, str], tuple[Entry, Part]] = {}  # The old entry, and the new part.

    def bind(self, binding: Binding) -> None:
        replaced = self.table.get(binding.key)
        included_again = binding.file is not None and (binding.where, binding.name) in self._written
        if included_again and replaced and replaced.value != binding.value:
            self._notice(
                f"{binding.where} is included a second time, which undoes {replaced.name} = "
                f"{replaced.value!r} of {replaced.where}; to add to a config, use an overlay of gin/parts/",
                lambda walk: any((b.where, b.key) == (binding.where, binding.key) for b in walk.used),
            )
        self._written.add((binding.where, binding.name))
        self._order[binding] = len(self._order)
        self.table[binding.key] = binding
        self._new.append(binding)

    def bind_everywhere(self, choice: Everywhere) -> None:
        entry = lookup(choice.text, choice.origin)
        slots = [
            (part.scope, part.entry.selector, name)
            for part in Walk(self.table, strict=False).part(self._root, "").walk()
            for name, setting in part.entry.settings.items()
            if mark_of(setting.annotation, Kind) == Kind(entry.kind)
        ]
        if not slots:
            raise ConfigError(
                f"{choice.origin}: this config has no part of the kind {entry.kind!r} to replace"
            )
        for slot in slots:
            self.bind(Binding(*slot, Reference("", entry.selector, False), choice.origin))

    def settle(self) -> None:
        """Carry settings across the swaps that the bindings since the last call have made."""
        new, self._new = self._new, []
        with contextlib.suppress(ConfigError):  # A later line may mend it. If not, the final walk reports it.
            self._walk()
            for binding in new:
                if binding not in self.ever_used and self._forward(binding, new):
                    self._walk()
            for binding in new:
                self._notice_shadows(binding)

    def warnings(self, final: Walk) -> tuple[str, ...]:
        return tuple(dict.fromkeys(notice.text for notice in self.notices if notice.stands(final)))

    def _notice(self, text: str, stands: Callable[[Walk], bool]) -> None:
        self.notices.append(_Notice(text, stands))

    def _walk(self) -> None:
        walk = Walk(self.table, strict=False, on_swap=self._carry)
        earlier, tree = self._tree, walk.tree(self._root, self._tree)
        # A fragment, such as parts/agent.gin, stands on defaults that nobody chose.
        was_whole = earlier is not None and earlier.settings.keys() >= self._root.settings.keys()
        for old, new in walk.swaps:
            self._notice_losses(old, new, was_whole)
            if was_whole and old.entry != new.entry:
                self._successors[old.scope, old.entry.selector] = old.entry, new
        if earlier is not None:
            self._notice_dropped_items(earlier, tree, walk)
        for binding in walk.idle.keys() & self.ever_used:
            text = f"{binding.where}: {binding.name} no longer has an effect, because {walk.idle[binding]}"
            self._notice(text, lambda final, binding=binding: binding in final.idle)  # type: ignore[misc]
        self._tree, self._reached = tree, walk.reached
        self.ever_used |= walk.used

    def _binding(self, scope: str, entry: Entry, name: str) -> Binding | None:
        return next(reversed(in_force(self.table, scope, entry.selector, name)), None)

    def _chosen(self, part: Part, name: str) -> Binding | None:
        """An operative config lists every default too, and nobody chose those."""
        binding = self._binding(part.scope, part.entry, name)
        if binding is not None and binding.recorded and (default := part.entry.defaults().get(name)):
            return None if normal_form(repr(binding.value)) == normal_form(default) else binding
        return binding

    def _carry(self, old: Part, entry: Entry, scope: str) -> None:
        if (
            scope,
            entry.selector,
        ) in self._reached:  # Its bindings also serve another slot, which must not move.
            return
        for name in entry.settings:
            source, own = self._chosen(old, name), self._binding(scope, entry, name)
            if source is None or not _same_sense(old.entry, entry, name):
                continue
            if own is None or (own in self.ever_used and self._order[own] < self._order[source]):
                self._copy(source, scope, entry)

    def _copy(self, source: Binding, scope: str, entry: Entry) -> bool:
        value = Walk(self.table, strict=False).value(source.value, scope, [source.where])
        if misfit(
            whole_numbers(value, annotation := entry.settings[source.parameter].annotation), annotation
        ):
            return False
        copy = replace(source, scope=scope, selector=entry.selector)
        self.table[copy.key], self._order[copy] = copy, self._order[source]
        self.ever_used.add(source)
        return True

    def _forward(self, binding: Binding, beside: list[Binding]) -> bool:
        """Hand a binding of a part that was swapped out to its successor, so that the order does not matter.

        What the bindings `beside` it, those of its own file, say of the successor stands. A file that sets
        both parts with `# if used` has lines for each, so neither gets the other's.
        """
        key, seen = (binding.scope, binding.selector), set()
        if key in self._reached or key not in self._successors:
            return False
        while key not in self._reached:
            if key in seen or key not in self._successors:
                return False
            seen.add(key)
            old, new = self._successors[key]
            if not _same_sense(old, new.entry, binding.parameter):
                return False
            key = new.scope, new.entry.selector
        own = self._binding(new.scope, new.entry, binding.parameter)
        has_own_lines = binding.optional and any((other.scope, other.selector) == key for other in beside)
        if own in beside or has_own_lines or not self._copy(binding, new.scope, new.entry):
            return False
        if not is_bundled(binding.file):
            text = f"{binding.where}: {binding.name} goes to {new.name}, which took that part's place"
            self._notice(text, lambda walk: key in walk.reached)
        return True

    def _notice_losses(self, old: Part, new: Part, was_whole: bool) -> None:
        lost, key = [], (new.scope, new.entry.selector)
        for name, value in old.settings.items():
            source, own = self._chosen(old, name), self._binding(new.scope, new.entry, name)
            if own is not None and own not in self.ever_used:  # Carried, or set for the new part on purpose.
                continue
            if not _same_sense(old.entry, new.entry, name):
                if source is not None:
                    lost.append(f"{name} = {_short(value)}")
            elif (source is not None or was_whole) and name in new.settings:
                self._notice_move(old, new, name, own)
        if lost:
            text = f"{new.name} takes the place of {old.name}, and cannot keep its {', '.join(lost)}"
            self._notice(text, lambda walk: key in walk.reached)

    def _notice_move(self, old: Part, new: Part, name: str, own: Binding | None) -> None:
        def stands(walk: Walk) -> bool:
            in_use = (new.scope, new.entry.selector) in walk.reached
            return in_use and self._binding(new.scope, new.entry, name) is own

        before, after = old.settings[name], new.settings[name]
        if _spelling(before) != _spelling(after):
            self._notice(
                f"{new.name}.{name} is {_short(after)}, where {old.name} had {_short(before)}", stands
            )

    def _notice_dropped_items(self, earlier: Part, tree: Part, walk: Walk) -> None:
        """A list of parts is replaced as a whole, where its writer may have meant to add to it."""
        kept = {part.name: part for part in tree.walk()}
        for owner in earlier.walk():
            for name, items in owner.settings.items():
                if owner.name not in kept or not isinstance(items, list | tuple):
                    continue
                binding = self._binding(owner.scope, owner.entry, name)
                if binding is None or not kept[owner.name].settings[name] or owner.entry is self._root:
                    continue
                for item in leaves(items, Part):
                    if (key := (item.scope, item.entry.selector)) not in walk.reached:
                        text = f"{binding.where}: {binding.name} no longer holds {item!r}"
                        self._notice(text, lambda final, key=key: key not in final.reached)  # type: ignore[misc]

    def _notice_shadows(self, binding: Binding) -> None:
        for inner in self._shadows(binding):
            self._notice(
                f"{binding.where}: {binding.name} does not reach the scope {inner.scope!r}, "
                f"which keeps {inner.value!r} of {inner.where}",
                lambda walk, inner=inner: {binding, inner} <= walk.used,  # type: ignore[misc]
            )

    def _shadows(self, binding: Binding) -> Iterator[Binding]:
        """Bindings from an earlier file, in a scope inside this one's."""
        for other in self.table.values():
            inside = other.scope != binding.scope and binding in in_force(self.table, *other.key)
            earlier = self._order[other] < self._order[binding] and other.file != binding.file
            if inside and earlier and other.value != binding.value:
                yield other


def _same_sense(old: Entry, new: Entry, name: str) -> bool:
    if name not in old.settings or name not in new.settings:
        return False
    return mark_of(old.settings[name].annotation, Sense) == mark_of(new.settings[name].annotation, Sense)


def _short(value: Any) -> str:
    return textwrap.shorten(repr(value), 60, placeholder=" ...")


def _spelling(value: Any) -> Any:
    """Equal for values that mean the same: lists and tuples, and one component in any scope."""
    if isinstance(value, list | tuple):
        return [_spelling(item) for item in value]
    return display_name("", value.entry.selector) if isinstance(value, Part) else value
