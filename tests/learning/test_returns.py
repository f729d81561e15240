import math

import pytest
import torch

from zoo.learning.onpolicy.impala import vtrace


@pytest.mark.parametrize(("rho_clip", "trace_clip", "decay"), [(1, 1, 1), (2, 0.7, 1), (1.5, 1, 0.8)])
def test_vtrace_equals_its_definition_on_off_policy_data(rho_clip, trace_clip, decay):
    steps, discount = 9, 0.9
    ratios, rewards, values = (
        torch.randn(steps, 6).double().exp(),
        torch.randn(steps, 6).double(),
        torch.randn(steps, 6).double(),
    )
    ends = torch.rand(steps, 6) < 0.25
    following = torch.where(ends, torch.randn(steps, 6) * (torch.rand(steps, 6) < 0.5), values.roll(-1, 0))
    found = vtrace(ratios, rewards, values, following, ends, discount, rho_clip, trace_clip, decay)
    errors = ratios.clamp(max=rho_clip) * (rewards + discount * following - values)
    for env in range(6):

        def target(s, env=env):
            last = next((t for t in range(s, steps) if ends[t, env]), steps - 1)
            traces = [decay * min(trace_clip, ratio) for ratio in ratios[:, env].tolist()]
            return values[s, env] + sum(
                discount ** (t - s) * math.prod(traces[s:t]) * errors[t, env] for t in range(s, last + 1)
            )

        for s in range(steps):
            assert found.values[s, env].item() == pytest.approx(target(s).item(), abs=1e-6)
            onward = following[s, env]
            if not ends[s, env] and s + 1 < steps:
                onward = decay * target(s + 1) + (1 - decay) * onward
            advantage = min(rho_clip, ratios[s, env]) * (rewards[s, env] + discount * onward - values[s, env])
            assert found.advantages[s, env].item() == pytest.approx(advantage.item(), abs=1e-6)
