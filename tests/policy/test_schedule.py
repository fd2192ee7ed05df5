"""The samplers, against those of diffusers."""

import pytest
import torch
from diffusers import DDIMScheduler, DDPMScheduler

from stairwise.policy.schedule import Schedule
from stairwise.policy.spec import Diffusion


@pytest.mark.parametrize("predicts", ["noise", "velocity"])
@pytest.mark.parametrize(("sampler", "train", "sample"), [("ddim", 50, 10), ("ddim", 100, 4), ("ddpm", 20, 20)])
def test_whole_trajectories_agree(predicts, sampler, train, sample):
    ours = Schedule(Diffusion(predicts=predicts, sampler=sampler, train_steps=train, sample_steps=sample))
    theirs = (DDIMScheduler if sampler == "ddim" else DDPMScheduler)(
        train,
        beta_schedule="squaredcos_cap_v2",
        prediction_type={"noise": "epsilon", "velocity": "v_prediction"}[predicts],
        clip_sample_range=2,
        timestep_spacing="trailing",
    )
    theirs.set_timesteps(sample)
    assert ours.times == theirs.timesteps.tolist()
    clean, noise, a = torch.randn(3, 5, 4, 2, generator=torch.Generator().manual_seed(0))
    times = torch.tensor([0, 1, 7, 12, train - 1])
    noisy, target = ours.corrupt(clean, noise, times)
    torch.testing.assert_close(noisy, theirs.add_noise(clean, noise, times), atol=1e-4, rtol=0)
    torch.testing.assert_close(
        target, noise if predicts == "noise" else theirs.get_velocity(clean, noise, times), atol=1e-4, rtol=0
    )
    b, bounds = a, (torch.tensor(-2.0), torch.tensor(2.0))
    for index, time in enumerate(ours.times):
        fresh = torch.randn(a.shape, generator=torch.Generator().manual_seed(index))
        extra = {"use_clipped_model_output": True} if sampler == "ddim" else {}
        a = ours.step(index, a, torch.tanh(a) * 0.9, bounds, fresh)
        b = theirs.step(
            torch.tanh(b) * 0.9, time, b, generator=torch.Generator().manual_seed(index), **extra
        ).prev_sample
        torch.testing.assert_close(a, b, atol=2e-3, rtol=0)
