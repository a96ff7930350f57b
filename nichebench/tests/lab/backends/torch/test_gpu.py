"""A module on a GPU matches the CPU's results, and runs with the same seed are bit-identical."""

import numpy as np
import pytest
import torch
from torch import nn

import nichebench as nb

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    pytest.mark.filterwarnings("error::UserWarning"),
]


class RecurrentModule(nn.Module):
    def __init__(self, cell_type):
        super().__init__()
        self.cell = cell_type(3, 32, 2, batch_first=True)
        self.out = nn.Linear(32, 3)

    def forward(self, x):
        return self.out(self.cell(x)[0][:, -1])


def create_cnn(*pooling):
    features = nn.Conv2d(3, 32, 3), nn.GroupNorm(4, 32), nn.Tanh(), nn.Conv2d(32, 32, 3), nn.Tanh()
    return nn.Sequential(*features, *pooling, nn.Flatten(), nn.Linear(32 * 9, 3))


def create_transformer():
    encoder = nn.TransformerEncoderLayer(32, 2, 32, dropout=0, activation="gelu", batch_first=True)
    return nn.Sequential(nn.Embedding(7, 32), encoder, nn.Flatten(), nn.Linear(32 * 200, 3))


MODULES = {
    "nb.MLP": (lambda: nb.MLP(6, 20, 3, activations=["tanh"]), (6,)),
    "nb.CNN": (lambda: nb.CNN((1, 8, 8), nb.Conv(8, 3), "tanh", nb.AvgPool(2), nb.Dense(3)), (1, 8, 8)),
    "cnn": (lambda: create_cnn(nn.AvgPool2d(4)), (3, 16, 16)),
    "channels last": (lambda: create_cnn(nn.AvgPool2d(4)).to(memory_format=torch.channels_last), (3, 16, 16)),
    "adaptive pool": (lambda: create_cnn(nn.AdaptiveAvgPool2d(3)), (3, 17, 17)),
    "gru": (lambda: RecurrentModule(nn.GRU), (12, 3)),
    "lstm": (lambda: RecurrentModule(nn.LSTM), (12, 3)),
    "transformer": (create_transformer, (200,)),
}
NONDETERMINISTIC_MODULES = ("adaptive pool", "transformer")  # torch sums their gradients in no fixed order
HYBRID = nb.GASGD(6, niching=nb.Sharing(5), optimizer=nb.Adam(0.001, 64))
BUDGET = nb.Budget(steps=3)


def generate_samples(name):
    rng = np.random.default_rng(0)
    return rng.integers(7, size=(384, *MODULES[name][1])), rng.integers(3, size=384)


def create_task(name, device="cuda"):
    create_module, _ = MODULES[name]
    x, y = generate_samples(name)
    return nb.Classification(x[:256], y[:256], module=create_module(), held_out=(x[256:], y[256:]), device=device)


@pytest.mark.parametrize("name", MODULES)
@pytest.mark.parametrize("population_size", [1, 5])
def test_losses_and_gradients_match_cpu(monkeypatch, name, population_size):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)  # torch's default keeps three digits in cuDNN
    gpu_problem, cpu_problem = (create_task(name, device).problem(1) for device in ("cuda", "cpu"))
    population = np.stack([cpu_problem.initial(np.random.default_rng(seed)) for seed in range(population_size)])
    np.testing.assert_allclose(gpu_problem.losses(population), cpu_problem.losses(population), rtol=1e-5)
    expected = cpu_problem.gradients(population)
    np.testing.assert_allclose(gpu_problem.gradients(population), expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", [name for name in MODULES if name not in NONDETERMINISTIC_MODULES])
@pytest.mark.parametrize("algorithm", [HYBRID, nb.SGD(0.01, 64)], ids=["hybrid", "sgd"])
def test_seed_determines_run(name, algorithm):
    run, repeated_run, other_seed_run = (nb.run(algorithm, create_task(name), BUDGET, seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(run.best, repeated_run.best)
    assert run.loss != other_seed_run.loss


def test_attention_is_reproducible_with_deterministic_algorithms():
    torch.use_deterministic_algorithms(True)
    try:
        run, repeated_run = (nb.run(HYBRID, create_task("transformer"), BUDGET) for _ in range(2))
    finally:
        torch.use_deterministic_algorithms(False)
    np.testing.assert_array_equal(run.best, repeated_run.best)


@pytest.mark.parametrize("name", MODULES)
def test_held_out_accuracy_matches_returned_module(name):
    task = create_task(name)
    run = nb.run(nb.Adam(0.01, 64), task, BUDGET)
    x, y = generate_samples(name)
    inputs = torch.tensor(x[256:], dtype=torch.long if name == "transformer" else torch.float32, device="cuda")
    accuracy = np.mean(run.module()(inputs).argmax(dim=1).cpu().numpy() == y[256:])
    assert task.problem(1).held_out_scores(run.best)["accuracy"] == pytest.approx(accuracy, abs=0.01)


def test_dropout_is_seeded_and_preserves_global_rng_state():
    x = np.random.default_rng(0).normal(size=(100, 4))
    module = nn.Sequential(nn.Linear(4, 30), nn.Dropout(), nn.Linear(30, 1))
    initial_rng_states = torch.get_rng_state(), torch.cuda.get_rng_state()
    task = nb.Regression(x, x[:, 0], module=module, device="cuda")
    loss = nb.run(HYBRID, task, BUDGET).loss
    assert all(map(torch.equal, initial_rng_states, (torch.get_rng_state(), torch.cuda.get_rng_state())))
    torch.rand(3, device="cuda")
    assert nb.run(HYBRID, task, BUDGET).loss == loss


def test_module_and_samples_on_gpu_are_accepted_and_not_moved():
    x = torch.linspace(0, 1, 40, device="cuda").view(10, 4)
    module = nn.Linear(4, 1).cuda()
    run = nb.run(nb.Adam(0.1), nb.Regression(x, x[:, 0], module=module, device=x.device), BUDGET)
    assert module.weight.is_cuda
    assert (run.module()(x)[:, 0] - x[:, 0]).square().mean().item() == pytest.approx(run.loss, rel=1e-4)


def test_factory_can_build_module_on_gpu():
    x = np.random.default_rng(0).normal(size=(100, 4))
    task = nb.Regression(x, x[:, 0], module=lambda: nn.Linear(4, 1, device="cuda"), device="cuda")
    assert len({nb.run(nb.Adam(), task, BUDGET, seed).loss for seed in (1, 1, 2)}) == 2


def test_run_resumes_bit_exactly_from_checkpoint(tmp_path):
    task, path = create_task("cnn"), tmp_path / "run.checkpoint"
    nb.run(HYBRID, task, BUDGET, checkpoint=path, callback=lambda step: step.number == 1)
    assert nb.run(HYBRID, task, BUDGET, checkpoint=path).loss == nb.run(HYBRID, task, BUDGET).loss


def test_comparison_on_gpu_starts_no_worker_processes(monkeypatch):
    # Worker processes would compete for the GPU's memory.
    monkeypatch.setattr("loky.get_reusable_executor", lambda *_, **__: pytest.fail("workers were started"))
    nb.compare([nb.Adam(), nb.SGD()], create_task("nb.MLP"), BUDGET, runs=2, progress=False)
