"""Pictures of gSCAN episodes: the scene, where the model looked, and where it went wrong."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from zoo.drawing._frames import ATTENTION, BAD, FAINT, GOOD, INK, Clip, Sample, font
from zoo.learning.protocols.base import Protocol
from zoo.worlds.gscan.dataset import COLOR, SHAPE, SIZE, Dataset, Phrase, Split
from zoo.worlds.gscan.picture import draw_agent, draw_object, paint
from zoo.worlds.gscan.rules import TOKENS, Tokens
from zoo.worlds.gscan.simulator import _HOLLOW, Simulator

_WIDTH, _BOARD, _MARGIN = 420, 396, 12
_SEARCHED_AT_ONCE = 2048
_NO_ANSWER = -1
_UNREAD = (195, 195, 195)
_LEGEND, _BAR = 50, 11  # The width of the labels left of the bars, and the pitch of the bars.


def with_command(
    dataset: Dataset, splits: Mapping[str, Split], words: tuple[str, ...]
) -> tuple[Dataset, dict[str, Split]]:
    """Scenes for a typed command: those that the data pairs with it, or else those of its nearest command."""
    pool = Split.join(list(splits.values()))
    distance = [
        2 * len(set(words) ^ set(phrase.command)) + (words != phrase.command) for phrase in dataset.phrases
    ]
    distances = np.array(distance)[pool.phrase]
    scenes = pool[distances == distances.min()]
    if distances.min():
        typed = np.full_like(scenes.phrase, len(dataset.phrases))
        scenes = replace(scenes, phrase=typed, sequence=np.full_like(typed, _NO_ANSWER))
        dataset = replace(dataset, phrases=(*dataset.phrases, Phrase(words)))
    return dataset, {"-".join(words): scenes}


def clips(
    protocol: Protocol, dataset: Dataset, splits: Mapping[str, Split], count: int, failures: bool
) -> Iterator[Clip]:
    for name, split in splits.items():
        order, left = np.random.default_rng(0).permutation(len(split)), count
        at_once = _SEARCHED_AT_ONCE if failures else count
        for start in range(0, len(split), at_once):
            rows = order[start : start + at_once]
            batch = split[rows]
            attempts = protocol.play(dataset, batch)
            wrong = ~attempts.answers.match(dataset, batch) & (batch.sequence != _NO_ANSWER)
            for i in np.flatnonzero(wrong | (not failures))[:left]:
                example, words = batch[i : i + 1], attempts.words[i]
                command = dataset.phrases[example.phrase[0]].command
                labels = _query_names(protocol, len(words))
                frames = _reading(protocol, dataset, example, words, labels)
                header = _command(command, words, labels)
                frames += _frames(dataset, example, attempts.answers(i), attempts.objects[i], header)
                yield Clip(f"{name}-{rows[i]}", frames)
                left -= 1
            if not left:
                break


def samples(dataset: Dataset, splits: Mapping[str, Split]) -> Iterator[Sample]:
    """Each example's first scene, with a frame around its target."""
    for name, split in splits.items():
        for example in (split[row : row + 1] for row in range(len(split))):
            board = _board(
                dataset, example, Simulator(dataset, example), np.zeros(split.objects.shape[1]), True
            )
            yield Sample(name, " ".join(dataset.phrases[example.phrase[0]].command), np.asarray(board))


def _query_names(protocol: Protocol, count: int) -> Sequence[str]:
    grounding = getattr(protocol.model, "grounding", None)
    return getattr(grounding, "query_names", None) or [f"query {number + 1}" for number in range(count)]


def _reading(
    protocol: Protocol, dataset: Dataset, example: Split, words: np.ndarray, labels: Sequence[str]
) -> list[Image.Image]:
    """The attention after each word, for a grounding that reads them one by one from the last."""
    if (tap := dict(protocol.model.named_modules()).get("grounding.by_word")) is None:
        return []
    found = []
    with tap.register_forward_hook(lambda module, inputs, scores: found.append(scores[0].cpu().numpy())):
        protocol.play(dataset, example)
    command, world, frames = dataset.phrases[example.phrase[0]].command, Simulator(dataset, example), []
    for position in reversed(range(len(command))):
        scores = found[0][position]
        board = _board(dataset, example, world, np.exp(scores - scores.max()), False)
        frame, draw, top = _page(_command(command, words, labels, position), board)
        draw.text((_MARGIN, top), f"reading backwards: {command[position]}", INK, font(14))
        draw.text((_MARGIN, top + 43), "orange: the objects that fit the phrase being read", FAINT, font(12))
        frames.append(frame)
    return frames


def _page(header: Image.Image, board: Image.Image) -> tuple[Image.Image, ImageDraw.ImageDraw, int]:
    """A frame, something to write on it with, and the top of the space for that."""
    frame = Image.new("RGB", (_WIDTH, header.height + _BOARD + 70), "white")
    frame.paste(header)
    frame.paste(board, (_MARGIN, header.height))
    return frame, ImageDraw.Draw(frame), header.height + _BOARD + 7


def _frames(
    dataset: Dataset, example: Split, said: Tokens, objects: np.ndarray, header: Image.Image
) -> list[Image.Image]:
    truth = None if example.sequence[0] == _NO_ANSWER else dataset.sequences[example.sequence[0]]
    slip = None
    if truth is not None and said != truth:
        slip = next(
            i for i, pair in enumerate(zip((*said, None), (*truth, None), strict=False)) if pair[0] != pair[1]
        )
    world, frames = Simulator(dataset, example), []
    for step in range(len(said) + 1):
        frame, draw, top = _page(header, _board(dataset, example, world, objects, slip is not None))
        draw.text((_MARGIN, top), f"token {step + 1}: {_name(said, step)}", INK, font(14))
        if truth is not None and slip is not None and step >= slip:
            note = f"wrong at token {slip + 1}: {_name(said, slip)}, not {_name(truth, slip)}"
            draw.text((_MARGIN, top + 21), note, BAD, font(14))
        elif step == len(said):
            note = "the data has no answer to compare with" if truth is None else "exact match"
            draw.text((_MARGIN, top + 21), note, FAINT if truth is None else GOOD, font(14))
        marked = slip is not None and example.target[0] >= 0
        draw.text(
            (_MARGIN, top + 43),
            "orange: attention" + ("    red frame: the true target" if marked else ""),
            FAINT,
            font(12),
        )
        frames.append(frame)
        if step < len(said):
            world.step(np.array([0]), np.array([said[step]]))
    return frames


def _name(tokens: Tokens, index: int) -> str:
    return TOKENS[tokens[index]] if index < len(tokens) else "stop"


def _tint(weight: float) -> tuple[int, ...]:
    return tuple(round(245 + (channel - 245) * float(weight)) for channel in ATTENTION)


def _command(
    command: tuple[str, ...], attention: np.ndarray, labels: Sequence[str], read: int = 0
) -> Image.Image:
    """The words, each over a bar for every query's attention on it. Those before `read` are faint."""
    left = _MARGIN + _LEGEND
    line, x, y, places = 28 + _BAR * len(attention), left, 8, []
    for word in command:
        width = round(font(16).getlength(word))
        if x > left and x + width > _WIDTH - _MARGIN:
            x, y = left, y + line
        places.append((x, y, width))
        x += width + 8
    image = Image.new("RGB", (_WIDTH, y + line), "white")
    draw = ImageDraw.Draw(image)
    for position, (word, (x, y, width), weights) in enumerate(
        zip(command, places, attention.T, strict=False)
    ):
        draw.text((x, y), word, INK if position >= read else _UNREAD, font(16))
        for query, weight in enumerate(weights):
            top = y + 23 + _BAR * query
            draw.rectangle((x, top, x + width, top + _BAR - 3), _tint(weight))
            if x == left:
                draw.text((_MARGIN, top - 2), labels[query], INK, font(10))
    return image


def _board(
    dataset: Dataset, example: Split, world: Simulator, attention: np.ndarray, failed: bool
) -> Image.Image:
    side, pitch = 2 * _BOARD, 2 * _BOARD / dataset.grid_size  # Drawn double, then shrunk, for smooth edges.
    image = Image.new("RGB", (side, side), _tint(0))
    draw, largest = ImageDraw.Draw(image), max(4, int(example.objects[0, :, SIZE].max()))
    shown = [
        (item, (cell[::-1] + 0.5) * pitch, weight)
        for item, cell, weight in zip(example.objects[0], world.cells[0], attention, strict=True)
        if item[SIZE]
    ]
    for _, (x, y), weight in sorted(shown, key=lambda entry: entry[2]):
        draw.rectangle((x - pitch / 2, y - pitch / 2, x + pitch / 2, y + pitch / 2), _tint(0.6 * weight))
    for edge in np.linspace(0, side - 1, dataset.grid_size + 1):
        draw.line((edge, 0, edge, side), (205, 205, 205), 2)
        draw.line((0, edge, side, edge), (205, 205, 205), 2)
    for item, (x, y), _ in sorted(shown, key=lambda entry: dataset.shapes[entry[0][SHAPE]] == _HOLLOW):
        shape, color = dataset.shapes[item[SHAPE]], dataset.colors[item[COLOR]]
        if shape == _HOLLOW:  # It covers as many cells a side as its size. The insets keep nested ones apart.
            inset, far = pitch * (0.11 - 0.02 * min(item[SIZE], 4)), pitch * item[SIZE]
            left, top = x - pitch / 2, y - pitch / 2
            draw.rectangle(
                (left + inset, top + inset, left + far - inset, top + far - inset),
                outline=paint(color),
                width=6,
            )
        else:
            draw_object(draw, x, y, pitch * (0.1 + 0.32 * item[SIZE] / largest), shape, color)
    if failed and example.target[0] >= 0:
        y, x = world.cells[0, example.target[0]] * pitch
        draw.rectangle((x, y, x + pitch, y + pitch), outline=BAD, width=8)
    row, column, heading = world.agent[0].tolist()
    draw_agent(draw, (column + 0.5) * pitch, (row + 0.5) * pitch, 0.24 * pitch, heading)
    return image.reduce(2)
