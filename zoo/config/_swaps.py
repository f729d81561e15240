"""Keeps a config's other settings when a later file or binding swaps one of its parts.

Gin binds a setting to a component's name, so a swap would send every setting of the slot back to its
default. Here the tree is walked after each file and each `--bind`. Where a slot has changed hands, the old
part's bindings are copied to the new one. A change that would be undone or lost on the way is refused.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from registry import ConfigError, Describes, Entry, Kind, Sense
from registry._annotations import mark_of
from zoo.config._parts import Part, leaves
from zoo.config._statements import Binding, Everywhere, Reference, is_bundled, normal_form
from zoo.config._user_gin import lookup
from zoo.config._walk import Table, Walk, in_force, misfit, whole_numbers


class _Objection(NamedTuple):
    text: str
    stands: Callable[[Walk], bool]  # Whether it is still true of the final config.


class Swaps:
    """The table of bindings as it grows, and what each step did to the tree of parts."""

    def __init__(self, root: Entry) -> None:
        self.table: Table = {}
        self.ever_used: set[Binding] = set()
        self.objections: list[_Objection] = []
        self._root = root
        self._tree: Part | None = None
        self._reached: set[tuple[str, str]] = set()
        self._order: dict[Binding, int] = {}
        self._written: set[tuple[str, str]] = set()
        self._new: list[Binding] = []
        self._successors: dict[tuple[str, str], tuple[Entry, Part]] = {}  # The old entry, and the new part.

    def bind(self, binding: Binding, asked_for: bool = False) -> None:
        """`asked_for` says that the user named the binding's overlay, and so means it even a second time."""
        replaced = self.table.get(binding.key)
        included_again = binding.file is not None and (binding.where, binding.name) in self._written
        if included_again and not asked_for and replaced and replaced.value != binding.value:
            self._object(
                f"{binding.where} is included a second time, which undoes {replaced.name} = "
                f"{replaced.value!r} of {replaced.where}; to add to a config, use an overlay of gin/parts/",
                lambda walk: any((b.where, b.key) == (binding.where, binding.key) for b in walk.used),
            )
        if replaced and replaced.value != binding.value and replaced.parameter and not replaced.recorded:
            self._drop_descriptions(replaced)
        self._written.add((binding.where, binding.name))
        self._order[binding] = len(self._order)
        self.table[binding.key] = binding
        self._new.append(binding)

    def _drop_descriptions(self, replaced: Binding) -> None:
        for name, setting in lookup(replaced.selector, replaced.where).settings.items():
            described = mark_of(setting.annotation, Describes) == Describes(replaced.parameter)
            other = self.table.get((replaced.scope, replaced.selector, name))
            if described and other and other.file and other.file == replaced.file:
                del self.table[other.key]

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
        if not new and self._tree is not None:
            return
        with contextlib.suppress(ConfigError):  # A later line may mend it. If not, the final walk reports it.
            self._walk()
            for binding in new:
                if binding not in self.ever_used and self._forward(binding, new):
                    self._walk()
            for binding in new:
                self._reach_inner_scopes(binding)

    def apply_conditions(self) -> None:
        """Where a setting's last line has a condition, it takes the last line whose condition holds."""
        parts = {selector for _, selector in self._reached}
        for key in [key for key, binding in self.table.items() if binding.condition]:
            del self.table[key]
            if holding := [b for b in self._order if b.key == key and b.condition in (None, *parts)]:
                self.table[key] = holding[-1]

    def require_none_standing(self, final: Walk) -> None:
        if standing := [objection.text for objection in self.objections if objection.stands(final)]:
            raise ConfigError(standing[0])

    def is_lost(self, binding: Binding, final: Walk) -> bool:
        """Whether a later swap has left a binding without effect, where no later line has replaced it."""
        copies = [
            other
            for other in self.ever_used | final.used
            if (other.where, other.parameter) == (binding.where, binding.parameter)
        ]
        return bool(copies) and all(
            copy not in final.used and self.table.get(copy.key) is copy for copy in copies
        )

    def _object(self, text: str, stands: Callable[[Walk], bool]) -> None:
        self.objections.append(_Objection(text, stands))

    def _walk(self) -> None:
        walk = Walk(self.table, strict=False, on_swap=self._carry)
        earlier, tree = self._tree, walk.tree(self._root, self._tree)
        # A fragment, such as parts/agent.gin, stands on defaults that nobody chose.
        was_whole = earlier is not None and earlier.settings.keys() >= self._root.settings.keys()
        for old, new in walk.swaps:
            if was_whole and old.entry != new.entry:
                self._successors[old.scope, old.entry.selector] = old.entry, new
        if earlier is not None:
            self._object_to_dropped_items(earlier, tree, walk)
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
        return own not in beside and not has_own_lines and self._copy(binding, new.scope, new.entry)

    def _object_to_dropped_items(self, earlier: Part, tree: Part, walk: Walk) -> None:
        """A bundled overlay replaces a list of parts as a whole, where its user means to add to it."""
        kept = {part.name: part for part in tree.walk()}
        for owner in earlier.walk():
            for name, items in owner.settings.items():
                if owner.name not in kept or not isinstance(items, list | tuple):
                    continue
                binding = self._binding(owner.scope, owner.entry, name)
                if binding is None or not is_bundled(binding.file) or not kept[owner.name].settings[name]:
                    continue
                for item in leaves(items, Part):
                    if (key := (item.scope, item.entry.selector)) not in walk.reached:
                        text = f"{binding.where}: {binding.name} would drop {item!r}; bind the whole list yourself"
                        self._object(text, functools.partial(_still_drops, binding, key))

    def _reach_inner_scopes(self, binding: Binding) -> None:
        """A stored config spells every setting out in every scope. Those that nobody chose there give way."""
        for inner in list(self._shadows(binding)):
            default = lookup(inner.selector, inner.where).defaults().get(inner.parameter)
            outer = [b for b in self._order if b.key == binding.key and b.recorded]
            inherited = repr(outer[-1].value) if outer else default or ""
            if inner.recorded and normal_form(repr(inner.value)) == normal_form(inherited):
                del self.table[inner.key]
                continue
            self._object(
                f"{binding.where}: {binding.name} does not reach the scope {inner.scope!r}, which keeps "
                f"{inner.value!r} of {inner.where}; bind {inner.name} as well",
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


def _still_drops(binding: Binding, item: tuple[str, str], final: Walk) -> bool:
    return binding in final.used and item not in final.reached
