"""Seq2seq's decoder over whole answers at once, for training on a CPU, with its gradient written out.

Steps are packed by time, longest answer first, as in torch's `PackedSequence`. Each row of `sums` holds the LSTM's
four gates, the condition of the grid's query, and the words' query, so that a step takes four matrix products.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from zoo.models._gradients import first_order
from zoo.worlds._compiled import compiler

_kernel = compiler(fastmath=True, error_model="numpy")
_single = np.float32
# Odd and even coefficients of a rational function that is tanh to single precision, highest first, as in Eigen.
_ABOVE = tuple(
    map(
        _single,
        (
            -2.76076847742355e-16,
            2.00018790482477e-13,
            -8.60467152213735e-11,
            5.12229709037114e-08,
            1.48572235717979e-05,
            6.37261928875436e-04,
            4.89352455891786e-03,
        ),
    )
)
_BELOW = tuple(
    map(_single, (1.19825839466702e-06, 1.18534705686654e-04, 2.26843463243900e-03, 4.89352518554385e-03))
)
_ONE, _HALF, _SATURATED = _single(1), _single(0.5), _single(7.9)


@_kernel
def _tanh(x: Any) -> Any:
    """Unlike the C library's, it runs on vectors."""
    x = min(max(x, -_SATURATED), _SATURATED)
    s, (a, b, c, d, e, f, g), (p, q, r, t) = x * x, _ABOVE, _BELOW
    return x * ((((((a * s + b) * s + c) * s + d) * s + e) * s + f) * s + g) / (((p * s + q) * s + r) * s + t)


@_kernel
def _sigmoid(x: Any) -> Any:
    return _HALF + _HALF * _tanh(_HALF * x)


@_kernel
def _attend(
    queries: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
    energy: np.ndarray,
    weights: np.ndarray,
    read: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Additive attention over the first `counts` keys. A query is the end of its row."""
    size = len(energy)
    for row in range(start, stop):
        query, own, count = queries[row, queries.shape[1] - size :], keys[row - start], counts[row - start]
        shares, result = weights[row, :count], read[row]
        for k in range(count):
            key, score = own[k], _single(0)
            for i in range(size):
                score += energy[i] * _tanh(key[i] + query[i])
            shares[k] = score
        best, total = shares.max(), _single(0)
        for k in range(count):
            shares[k] = np.exp(shares[k] - best)
            total += shares[k]
        result[:] = 0
        for k in range(count):
            key, share = own[k], shares[k] / total
            shares[k] = share
            for i in range(size):
                result[i] += share * key[i]


@_kernel
def _attend_back(
    queries: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
    energy: np.ndarray,
    weights: np.ndarray,
    read: np.ndarray,
    of_read: np.ndarray,
    of_queries: np.ndarray,
    of_keys: np.ndarray,
    of_energy: np.ndarray,
    start: int,
    stop: int,
) -> None:
    size = len(energy)
    for row in range(start, stop):
        query, of_query = queries[row, queries.shape[1] - size :], of_queries[row, queries.shape[1] - size :]
        of_result, result = of_read[row], read[row]
        of_query[:] = 0
        for k in range(counts[row - start]):
            key = keys[row - start, k]
            of_key = of_keys[row - start, k]
            share = weights[row, k]
            of_score = _single(0)
            for i in range(size):
                of_score += of_result[i] * (key[i] - result[i])
            of_score *= share
            for i in range(size):
                squashed = _tanh(key[i] + query[i])
                inner = of_score * energy[i] * (_ONE - squashed * squashed)
                of_energy[i] += of_score * squashed
                of_query[i] += inner
                of_key[i] += inner + share * of_result[i]


@_kernel
def _squash(sums: np.ndarray, conditions: np.ndarray, start: int, stop: int) -> None:
    size = conditions.shape[1]
    for row in range(start, stop):
        before, after = sums[row, 4 * size :], conditions[row]
        for i in range(size):
            after[i] = _tanh(before[i])


@_kernel
def _lstm(
    sums: np.ndarray, cells: np.ndarray, earlier: np.ndarray, hidden: np.ndarray, start: int, stop: int
) -> None:
    """Turns the gates' sums into their activations. `cells` moves on a step, and `earlier` keeps what it was."""
    size = cells.shape[1]
    for row in range(start, stop):
        entry = sums[row]
        forget = sums[row, size:]
        candidate = sums[row, 2 * size :]
        exit = sums[row, 3 * size :]
        cell, before, output = cells[row - start], earlier[row], hidden[row]
        for i in range(2 * size):
            entry[i] = _sigmoid(entry[i])
        for i in range(size):
            candidate[i] = _tanh(candidate[i])
        for i in range(size):
            exit[i] = _sigmoid(exit[i])
        for i in range(size):
            before[i] = cell[i]
            cell[i] = forget[i] * cell[i] + entry[i] * candidate[i]
        for i in range(size):
            output[i] = exit[i] * _tanh(cell[i])


@_kernel
def _lstm_back(
    sums: np.ndarray,
    earlier: np.ndarray,
    of_output: np.ndarray,
    of_hidden: np.ndarray,
    of_cells: np.ndarray,
    of_sums: np.ndarray,
    start: int,
    stop: int,
) -> None:
    size = of_cells.shape[1]
    squashed, total = np.empty(size, _single), np.empty(size, _single)
    for row in range(start, stop):
        entry = sums[row]
        forget = sums[row, size:]
        candidate = sums[row, 2 * size :]
        exit = sums[row, 3 * size :]
        before, of_cell, of_gates = earlier[row], of_cells[row - start], of_sums[row]
        for i in range(size):
            squashed[i] = _tanh(forget[i] * before[i] + entry[i] * candidate[i])
        for i in range(size):
            total[i] = of_output[row, i] + of_hidden[row - start, i]
        for i in range(size):
            of_cell[i] += total[i] * exit[i] * (_ONE - squashed[i] * squashed[i])
        of_entry = of_gates
        of_forget = of_gates[size:]
        of_candidate = of_gates[2 * size :]
        of_exit = of_gates[3 * size :]
        for i in range(size):
            of_entry[i] = of_cell[i] * candidate[i] * entry[i] * (_ONE - entry[i])
            of_candidate[i] = of_cell[i] * entry[i] * (_ONE - candidate[i] * candidate[i])
        for i in range(size):
            of_exit[i] = total[i] * squashed[i] * exit[i] * (_ONE - exit[i])
        for i in range(size):
            of_forget[i] = of_cell[i] * before[i] * forget[i] * (_ONE - forget[i])
            of_cell[i] *= forget[i]


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().numpy() for tensor in tensors)


class AttendingDecoder(torch.autograd.Function):
    """Gives the hidden state, and what was read of the words and of the grid, each `[steps, size]`.

    `going` is how many answers last beyond each step. Of the weights, which are `[inputs, outputs]`, `from_hidden`
    reaches all of `sums`, `from_read` the gates and the condition, and `from_seen` the gates.
    """

    @staticmethod
    def forward(
        context: Any, going: list[int], word_counts: Tensor, *tensors: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        from_tokens, bias, hidden, cell, words, grid, word_energy, grid_energy, *weights = tensors
        from_hidden, from_read, to_query, from_seen = weights
        steps, size = len(from_tokens), hidden.shape[1]
        sums = hidden.new_empty(steps, 6 * size)
        sums[:, : 4 * size], sums[:, 4 * size : 5 * size], sums[:, 5 * size :] = from_tokens, bias, 0
        inputs, outputs, earlier, read, seen, conditions, queries = (
            hidden.new_empty(steps, size) for _ in range(7)
        )
        on_words, on_grid = hidden.new_empty(steps, words.shape[1]), hidden.new_empty(steps, grid.shape[1])
        reading = _arrays(sums, words, word_counts, word_energy, on_words, read)
        seeing = _arrays(queries, grid, torch.full((len(grid),), grid.shape[1]), grid_energy, on_grid, seen)
        squashing, stepping = _arrays(sums, conditions), _arrays(sums, cell.clone(), earlier, outputs)
        start = 0
        for count in going:
            now, span = slice(start, start + count), (start, start + count)
            inputs[now] = hidden[:count]
            sums[now].addmm_(hidden[:count], from_hidden)
            _attend(*reading, *span)
            sums[now, : 5 * size].addmm_(read[now], from_read)
            _squash(*squashing, *span)
            torch.mm(conditions[now], to_query, out=queries[now])
            _attend(*seeing, *span)
            sums[now, : 4 * size].addmm_(seen[now], from_seen)
            _lstm(*stepping, *span)
            hidden, start = outputs[now], start + count
        context.going, context.reading, context.seeing = going, reading, seeing
        context.save_for_backward(sums, inputs, earlier, read, seen, conditions, *weights)
        return outputs, read, seen

    @staticmethod
    @first_order
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        sums, inputs, earlier, read, seen, conditions, *weights = context.saved_tensors
        to_hidden, to_read, to_condition, to_seen = (weight.T.contiguous() for weight in weights)
        of_outputs, of_read, of_seen = (
            gradient.clone(memory_format=torch.contiguous_format) for gradient in gradients
        )
        stop, size = read.shape
        of_sums, of_queries, slopes = torch.empty_like(sums), torch.empty_like(read), 1 - conditions.square()
        of_words, of_grid = (torch.zeros(part[1].shape) for part in (context.reading, context.seeing))
        of_hidden, of_cell = sums.new_zeros(2, len(of_words), size)
        of_word_energy, of_grid_energy = sums.new_zeros(2, size)
        reading = (*context.reading, *_arrays(of_read, of_sums, of_words, of_word_energy))
        seeing = (*context.seeing, *_arrays(of_seen, of_queries, of_grid, of_grid_energy))
        stepping = _arrays(sums, earlier, of_outputs, of_hidden, of_cell, of_sums)
        for count in reversed(context.going):
            now, span = slice(stop - count, stop), (stop - count, stop)
            _lstm_back(*stepping, *span)
            of_seen[now].addmm_(of_sums[now, : 4 * size], to_seen)
            _attend_back(*seeing, *span)
            torch.mul(of_queries[now] @ to_condition, slopes[now], out=of_sums[now, 4 * size : 5 * size])
            of_read[now].addmm_(of_sums[now, : 5 * size], to_read)
            _attend_back(*reading, *span)
            torch.mm(of_sums[now], to_hidden, out=of_hidden[:count])
            stop -= count
        of_gates, of_bias = of_sums[:, : 4 * size], of_sums[:, 4 * size : 5 * size].sum(0)
        of_weights = (
            inputs.T @ of_sums,
            read.T @ of_sums[:, : 5 * size],
            conditions.T @ of_queries,
            seen.T @ of_gates,
        )
        return (
            None,
            None,
            of_gates,
            of_bias,
            of_hidden,
            of_cell,
            of_words,
            of_grid,
            of_word_energy,
            of_grid_energy,
            *of_weights,
        )
