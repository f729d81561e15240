"""A torch device, 'standin', that computes on the CPU and is as strict as CUDA.

It raises on mixed devices and on `.numpy()`, and counts copies to the host in `SYNCS`. It says nothing of cuDNN,
autocast or speed. `install()` changes torch for good, so call it in a process of its own.
"""

import collections
import sys

import torch
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
SYNCS = collections.Counter()
_INDEXING = (
    aten.index.Tensor,
    aten.index_put_.default,
    aten.index_put.default,
    aten._index_put_impl_.default,
)


def _site():
    frame = sys._getframe()
    while frame and "/zoo/" not in frame.f_code.co_filename:
        frame = frame.f_back
    return f"{frame.f_code.co_filename.split('/zoo/')[-1]}:{frame.f_lineno}" if frame else "backward"


def _tensors(value):
    """With `_mapped`, what torch's pytrees do for an operator's arguments, which would take most of the test's time."""
    if isinstance(value, torch.Tensor):
        return [value]
    return [x for item in value for x in _tensors(item)] if isinstance(value, list | tuple) else []


def _mapped(function, value):
    if isinstance(value, list | tuple):
        return type(value)([_mapped(function, item) for item in value])
    return function(value) if isinstance(value, torch.Tensor) else value


def _inner(tensor):
    return tensor.inner if isinstance(tensor, Remote) else tensor


class Remote(torch.Tensor):
    @staticmethod
    def __new__(cls, inner):
        with torch.inference_mode(False):
            self = torch.Tensor._make_wrapper_subclass(
                cls,
                inner.shape,
                inner.stride(),
                inner.storage_offset(),
                dtype=inner.dtype,
                device="standin:0",
            )
        self.inner = inner
        return self

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __repr__(self):
        return f"Remote({self.inner!r})"

    def tolist(self):
        return self.cpu().tolist()

    def __reduce_ex__(self, protocol):
        return self.inner.detach().__reduce_ex__(protocol)

    def numpy(self):
        raise TypeError("can't convert standin:0 device type tensor to numpy")

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if func.has_kernel_for_dispatch_key(
            torch._C.DispatchKey.CompositeImplicitAutograd
        ):  # Inference mode.
            return func._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        checked = (
            (args[0], args[2:])
            if func in _INDEXING
            else ()
            if func in (aten.copy_.default, aten._pack_padded_sequence.default)
            else (args, *kwargs.values())
        )
        if any(not isinstance(x, Remote) and x.dim() for x in _tensors(checked)):
            raise RuntimeError(f"{func}: expected all tensors on one device, found standin and cpu")
        leaves = kwargs.get("device") is not None and kwargs["device"].type == "cpu"
        if (
            leaves
            or func in (aten._local_scalar_dense.default, aten.nonzero.default, aten.bincount.default)
            or (
                func in _INDEXING
                and any(getattr(i, "dtype", 0) == torch.bool and isinstance(i, Remote) for i in args[1])
            )
        ):
            SYNCS[_site()] += 1
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        if (
            func is aten._fused_adam_.default
        ):  # CUDA's kernel demands equal strides; the CPU's does not check.
            for group in zip(*args[:4], strict=True):
                assert (
                    len({tuple(s for s, n in zip(t.stride(), t.shape, strict=True) if n > 1) for t in group})
                    == 1
                )
        owners = {id(x.inner): x for x in _tensors((args, *kwargs.values())) if isinstance(x, Remote)}
        kwargs = {name: _mapped(_inner, value) for name, value in kwargs.items()}
        out = _CELLS.get(func, func)(*_mapped(_inner, args), **kwargs)
        if leaves or (func is aten.copy_.default and not isinstance(args[0], Remote)):
            return out
        if func is aten._pack_padded_sequence.default:
            return Remote(out[0]), out[1]
        if torch.Tag.inplace_view in func.tags:
            with torch._C._DisableTorchDispatch(), torch._C._PreserveDispatchKeyGuard():
                torch._C._set_meta_in_tls_dispatch_include(True)
                aten.as_strided_.default(args[0], out.shape, out.stride(), out.storage_offset())
            return args[0]
        mutates = func._schema.is_mutable
        return _mapped(lambda x: owners[id(x)] if mutates and id(x) in owners else Remote(x), out)


_CELLS = {}


def _lstm_cell(input_gates, hidden_gates, cell, input_bias=None, hidden_bias=None):
    i, f, g, o = (input_gates + hidden_gates + input_bias + hidden_bias).chunk(4, 1)
    cell = f.sigmoid() * cell + i.sigmoid() * g.tanh()
    return o.sigmoid() * cell.tanh(), cell, cell


def _gru_cell(input_gates, hidden_gates, hidden, input_bias=None, hidden_bias=None):
    (r, z, n), (hr, hz, hn) = (input_gates + input_bias).chunk(3, 1), (hidden_gates + hidden_bias).chunk(3, 1)
    hidden = torch.lerp((n + (r + hr).sigmoid() * hn).tanh(), hidden, (z + hz).sigmoid())
    return hidden, hidden


class _Module(_DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


_KEPT = []


def install():
    _setup_privateuseone_for_python_backend("standin", _Module())
    torch.autograd.set_multithreading_enabled(False)
    _KEPT.append(library := torch.library.Library("aten", "IMPL"))
    for op in (
        aten.empty.memory_format,
        aten.empty_strided.default,
        aten.arange.start_step,
        aten.arange.start,
        aten.arange.default,
    ):
        library.impl(
            op, lambda *a, op=op, **k: Remote(op(*a, **k | {"device": torch.device("cpu")})), "PrivateUse1"
        )
    library.impl(aten._thnn_fused_lstm_cell.default, _lstm_cell, "AutogradPrivateUse1")
    library.impl(aten._thnn_fused_gru_cell.default, _gru_cell, "AutogradPrivateUse1")
    _CELLS.update(
        {aten._thnn_fused_lstm_cell.default: _lstm_cell, aten._thnn_fused_gru_cell.default: _gru_cell}
    )
    library.impl(
        aten._copy_from.default,
        lambda source, target, non_blocking=False: (target.inner.copy_(source), target)[1],
        "PrivateUse1",
    )
