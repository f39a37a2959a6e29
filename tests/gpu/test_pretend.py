"""The pretend GPU allows and refuses what CUDA does."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn

from tests.gpu.pretend import CUDA, pretend_gpu


@pytest.fixture
def x():
    with pretend_gpu():
        yield torch.ones(3, 3).to("cuda")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(3),
        lambda x: x.T[0].numpy(),
        lambda x: nn.Linear(3, 3)(x),
        lambda x: torch.cat([x, x.cpu()]),
        lambda x: torch.ones(3)[x[0].long()],
        lambda x: torch.zeros(()).add_(x.sum()),
        lambda x: x.index_select(0, torch.arange(2)),
        lambda x: x.masked_fill(torch.ones(3, 3, dtype=torch.bool), 0),
        lambda x: ThreadPoolExecutor(1).submit(lambda: x * torch.ones(3)).result(),
    ],
)
def test_mixing_devices_is_refused(x, mistake):
    with pytest.raises((RuntimeError, TypeError), match="cuda:0"):
        mistake(x)


def test_scalars_indices_and_copies_may_come_from_the_cpu(x):
    host = torch.zeros(3, 3)
    results = [x * torch.tensor(2), x[torch.arange(2)], x.clone().copy_(host), host.to(x)]
    assert {result.device for result in [*results, x.new_ones(1)]} == {CUDA}
    assert host.copy_(x).is_cpu and x.cpu().numpy().sum() == 9 and x.is_cuda


def test_a_module_on_it_gets_real_gradients(x):
    layer = nn.Linear(3, 1).to(CUDA)
    layer(x).sum().backward()
    assert layer.weight.grad.device == CUDA and layer.weight.grad.tolist() == [[3, 3, 3]]


def test_it_follows_cudas_autocast_and_not_the_cpus(x):
    with torch.autocast("cuda", torch.bfloat16):
        assert ((x @ x).dtype, (x @ x).softmax(0).dtype) == (torch.bfloat16, torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        assert (x @ x).dtype == torch.float32
