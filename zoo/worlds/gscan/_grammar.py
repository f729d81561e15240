"""The benchmark's commands, with the derivations and header that other gSCAN code expects."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from zoo.worlds.gscan.dataset import Phrase

MAX_SIZE = 4


class NounPhrase(NamedTuple):
    color: str
    size: str
    shape: str


@dataclass(frozen=True)
class Grammar:
    """Words by their English meaning. `spelling` gives the made-up ones that commands use instead."""

    verbs: Sequence[str]
    adverbs: Sequence[str]
    shapes: Sequence[str]
    colors: Sequence[str]
    sizes: Sequence[str]
    spelling: Mapping[str, str]

    def words(self) -> list[str]:
        return [*self.verbs, *self.adverbs, *self.shapes, *self.colors, *self.sizes]

    def noun_phrases(self) -> list[NounPhrase]:
        return [
            NounPhrase(*words)
            for words in itertools.product(["", *self.colors], ["", *self.sizes], self.shapes)
        ]

    def phrases(self, noun: NounPhrase) -> list[Phrase]:
        return [self._phrase(verb, noun, adverb) for verb in self.verbs for adverb in ["", *self.adverbs]]

    def _spell(self, word: str) -> str:
        return self.spelling.get(word, word)

    def _phrase(self, verb: str, noun: NounPhrase, adverb: str) -> Phrase:
        meaning = tuple(filter(None, [verb, "to" * (verb == "walk"), "a", *noun, adverb]))
        adjectives = [self._spell(word) for word in noun[:2] if word]
        spelt_verb, shape, manner = map(self._spell, (verb, noun.shape, adverb))
        rules = ["NP -> NN", *["NP -> JJ NP"] * len(adjectives), "DP -> 'a' NP"]
        if verb == "walk":
            rules.append("VP -> VV_intrans 'to' DP")
            lexicon = [f"T:{spelt_verb}", f"NT:VV_intransitive -> {spelt_verb}", "T:to", "T:a"]
        else:
            rules.append("VP -> VV_trans DP")
            lexicon = [f"T:{spelt_verb}", f"NT:VV_transitive -> {spelt_verb}", "T:a"]
        if adjectives:
            both = ":".join(f"JJ -> {word}" for word in reversed(adjectives))
            lexicon += [f"T:{adjectives[0]}", f"NT:{both}", *[f"T:{word}" for word in adjectives[1:]]]
        lexicon += [f"T:{shape}", f"NT:NN -> {shape}"]
        if adverb:
            rules.append("VP -> VP RB")
            lexicon += [f"T:{manner}", f"NT:RB -> {manner}"]
        derivation = f"{','.join(rules)},ROOT -> VP;{','.join(lexicon)}"
        referred = f"{noun.size} {noun.color} {noun.shape}"
        return Phrase(tuple(map(self._spell, meaning)), meaning, derivation, verb, adverb, referred)

    def header(self) -> dict[str, Any]:
        classes = {
            "intransitive_verbs": ("VV_intransitive", [verb for verb in self.verbs if verb == "walk"]),
            "transitive_verbs": ("VV_transitive", [verb for verb in self.verbs if verb != "walk"]),
            "adverbs": ("RB", self.adverbs),
            "nouns": ("NN", self.shapes),
            "color_adjectives": ("JJ", self.colors),
            "size_adjectives": ("JJ", self.sizes),
        }
        rules = ["ROOT -> VP", *["VP -> VP RB"] * bool(self.adverbs), "VP -> VV_intrans 'to' DP"]
        rules += ["VP -> VV_trans DP", "DP -> 'a' NP", "NP -> JJ NP", "NP -> NN"]
        rules += [f"{tag} -> {self._spell(word)}" for tag, words in classes.values() for word in words]
        walks_only = list(self.verbs) == ["walk"]
        return {
            "type_grammar": "adverb" if self.adverbs else "simple_intrans" if walks_only else "normal",
            "grammar": ";".join(rules) + ";",
            "min_object_size": 1,
            "max_object_size": MAX_SIZE,
            "max_recursion": 1,
            "percentage_train": 0.9,
            **{name: {self._spell(word): word for word in words} for name, (_, words) in classes.items()},
        }


def make_up(words: Sequence[str], rng: np.random.Generator) -> dict[str, str]:
    """A distinct, pronounceable spelling for each word."""
    syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
    picks = rng.choice(len(syllables) ** 3, len(words), replace=False)
    spelt = zip(*np.unravel_index(picks, (len(syllables),) * 3), strict=True)
    return {word: "".join(syllables[i] for i in parts) for word, parts in zip(words, spelt, strict=True)}
