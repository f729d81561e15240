"""When an owner may take a part's fast path in place of calling it."""

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module


def offers(part: nn.Module, name: str) -> bool:
    """Whether a part has the fast path `name`, and taking it would skip neither a hook nor a newer `forward`.

    A subclass that overrides `forward` loses the fast path, unless it defines `name` again.
    """
    for owner in type(part).__mro__:
        if name in owner.__dict__:
            return bool(owner.__dict__[name]) and runs_as(part, owner)
    return False


def runs_as(part: nn.Module, owner: type) -> bool:
    """Whether calling `part` would run `owner.forward` and nothing else."""
    same = type(part).forward is getattr(owner, "forward", None) and "forward" not in vars(part)
    return same and not hooked(part)


def hooked(part: nn.Module) -> bool:
    """Whether a hook watches a part, or anything inside it."""
    return bool(torch_module._global_forward_hooks or torch_module._global_forward_pre_hooks) or _has_hook(
        part
    )


def _has_hook(part: nn.Module) -> bool:
    if part._forward_hooks or part._forward_pre_hooks or part._backward_hooks or part._backward_pre_hooks:
        return True
    for child in part._modules.values():  # noqa: SIM110  A generator would double the cost of every step's checks.
        if child is not None and _has_hook(child):
            return True
    return False


def is_concrete(tensor: Tensor) -> bool:
    """Whether Python may read a tensor's values. Under `jit.trace`, `vmap` or `compile`, torch must see every step."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    return not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
