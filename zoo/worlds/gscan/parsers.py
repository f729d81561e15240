"""Parses of gSCAN's commands, for models that are composed along one."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

from registry import Kind, register
from zoo.errors import DataError
from zoo.worlds.gscan.dataset import Dataset


class Chain(NamedTuple):
    """A parse in which each word has one child."""

    words: tuple[str, ...]  # From the root down to the leaf.
    antonyms: tuple[str, ...] = ()  # One of the words and its opposite, if there is such a pair.


class Parser:
    """Built with no arguments."""

    def __call__(self, dataset: Dataset) -> list[Chain]:
        """A parse for each of the data's phrases, from its `command` alone."""
        raise NotImplementedError


ParserFactory = Annotated[Callable[[], Parser], Kind("parser")]


@register("parser", "word_classes")
class WordClassParser(Parser):
    """Kuo et al.'s grammar: adverb(verb(adjectives(noun))), by the word classes in the data's header.

    Words of no class, such as "to" and "a", are dropped. Two size adjectives are each other's antonyms.
    """

    def __call__(self, dataset: Dataset) -> list[Chain]:
        def listed(*names: str) -> list[str]:
            return [str(word).strip().lower() for name in names for word in dataset.header.get(name) or ()]

        verbs = listed("intransitive_verbs", "transitive_verbs")
        sizes = listed("size_adjectives")
        nouns = listed("nouns")
        if not (verbs and nouns):
            raise DataError(
                f"{dataset.origin}: parser.word_classes needs the header's `nouns` and `intransitive_verbs`"
            )
        classes, chains = (listed("adverbs"), verbs, sizes + listed("color_adjectives"), nouns), []
        for phrase in dataset.phrases:
            found = [[word for word in phrase.command if word in words] for words in classes]
            if len(found[1]) != 1 or len(found[3]) != 1:
                said = " ".join(phrase.command)
                raise DataError(
                    f"{dataset.origin}: parser.word_classes needs one verb and one noun, unlike {said!r}"
                )
            size = [word for word in phrase.command if word in sizes][:1] if len(sizes) == 2 else []
            antonyms = (*size, *(word for word in sizes if size and word not in size))
            chains.append(Chain(tuple(word for words in found for word in words), antonyms))
        return chains
