"""What can be known of a GPU without one: stand-ins for its devices, types, graphs and memory."""

import gc
import json
import weakref
from contextlib import nullcontext
from functools import partial
from itertools import cycle
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from benchmarks.gpu_check import check_device
from pllbench.api.process_state import borrowed_process
from pllbench.fitting.learner import new_learner
from pllbench.methods.deep.cc import CC
from pllbench.networks.file_backbone import FileBackbone
from pllbench.training.acceleration import EAGER_STEPS_BEFORE_CAPTURE
from pllbench.training.hardware import Hardware
from pllbench.training.randomness import seeded
from tests.support import BY_FEATURE, DEEP, blobs, member, method_named, trained, trainer_of

FEATURES, _, CANDIDATES = blobs(16)
IMAGES = np.random.default_rng(0).integers(256, size=(16, 3, 12, 12), dtype=np.uint8)


class NoCpuTensors(TorchDispatchMode):
    """As on a GPU, a single number may be on the CPU."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor) and leaf.dim()]
        if len({tensor.device for tensor in tensors}) > 1:
            raise RuntimeError(f"{operation} mixes devices")
        return operation(*args, **kwargs or {})


class ReplayedGraph(TorchDispatchMode):
    """Stands in for a CUDA graph: it records one step's operations, and repeats them on the same tensors."""

    def __init__(self):
        super().__init__()
        self.calls, self.operations = 0, []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if not operation.is_view:
            self.operations.append((partial(operation, *args, **kwargs or {}), result))
        return result

    def __call__(self, step, positions):
        self.calls += 1
        if self.calls <= EAGER_STEPS_BEFORE_CAPTURE:
            step(positions)
        elif not self.operations:
            self.positions = positions.clone()
            with self:
                step(self.positions)
        else:
            self.positions.copy_(positions)
            with torch.no_grad():
                for operation, result in self.operations:
                    for old, new in zip(tree_leaves(result), tree_leaves(operation()), strict=True):
                        if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                            old.data.copy_(new)


def with_and_without_graphs(name, monkeypatch, **training):
    monkeypatch.setattr("pllbench.training.trainer.Graphed", ReplayedGraph)
    one = member(FEATURES, CANDIDATES, np.arange(16), batch_size=4, epochs=4, schedule="cosine", **training)
    ways = Hardware(accelerations=frozenset(["cuda-graphs"])), Hardware()
    return [trained(method_named(name), [one], way).scores(0, np.arange(16)) for way in ways]


def search_stack(method, hardware=None):
    """With augmentation and dropout, and a call for each form of its step."""
    train_set, keys = member(IMAGES, CANDIDATES, np.arange(16), backbone="mlp-bn", batch_size=8, augment="weak")
    members = [(train_set, keys), (train_set, keys.model_copy(update={"lr": 0.1, "input_dropout": 0.1}))]
    trainer = trainer_of(method, members, hardware)
    positions = torch.arange(8, device=trainer.device).repeat(2, 1)
    phases = {method.phase(epoch) for epoch in range(trainer.total_epochs)}
    return trainer, [partial(trainer._step, phase, turn, positions) for phase in phases for turn in range(method.turns)]


def on_meta_device(method):
    trainer, steps = search_stack(method, Hardware("meta"))
    with NoCpuTensors(), patch.object(torch, "autocast", lambda *_, **__: nullcontext()):  # It knows no meta device.
        for step in steps:
            step()
    return trainer.loss_sums


def on_fake_gpu(method):
    """The method's own part of each step, under CUDA's rules for bfloat16, which are not the CPU's."""

    def faked(value):
        return torch.empty(value.shape, dtype=value.dtype, device="cuda") if isinstance(value, torch.Tensor) else value

    (trainer, steps), batches, losses = search_stack(method), [], []
    trainer.forward = lambda network, batch: batches.append(batch) or method.step(network, batch)
    for step in steps:
        step()
    with FakeTensorMode(), torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
        for layer in trainer.network.modules():
            layer._parameters, layer._buffers = tree_map(faked, (layer._parameters, layer._buffers))
        for batch in batches:
            batch = tree_map(faked, batch)._replace(draw=lambda sample, argument: sample(argument))
            losses.append(method.step(trainer.network, batch).loss)
            if method.fresh_pass:
                method.update(trainer.network(batch.inputs), batch)
    return losses


@pytest.fixture(autouse=True)
def no_dirichlet(monkeypatch):
    """torch cannot draw from one without real tensors."""
    monkeypatch.setattr("pllbench.methods.deep.valen._dirichlet", lambda concentration: concentration.softmax(-1))


@pytest.fixture
def fake_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda *_, **__: True)


@pytest.mark.slow
@pytest.mark.parametrize("name", DEEP)
def test_no_step_mixes_devices(name):
    assert on_meta_device(method_named(name)).is_meta


@pytest.mark.slow
@pytest.mark.parametrize("name", DEEP)
def test_no_step_mixes_types_under_bfloat16(name, fake_gpu):
    assert {(loss.device.type, loss.dtype) for loss in on_fake_gpu(method_named(name))} == {("cuda", torch.float32)}


@pytest.mark.slow
def test_a_tensor_on_the_cpu_is_found(monkeypatch):
    monkeypatch.setattr(CC, "loss", lambda _, logits, batch: (logits @ torch.ones(5)).mean(-1))
    with pytest.raises(RuntimeError, match="mixes devices"):
        on_meta_device(method_named("cc"))


@pytest.mark.slow
def test_mixed_types_are_found(monkeypatch, fake_gpu):
    monkeypatch.setattr(CC, "loss", lambda _, logits, batch: logits.lerp(batch.candidates, 0.5).mean((-2, -1)))
    with pytest.raises(RuntimeError, match="dtype"):
        on_fake_gpu(method_named("cc"))


@pytest.mark.parametrize("name", BY_FEATURE)
def test_a_finished_stack_is_freed_without_a_garbage_collection(name):
    gc.disable()
    try:
        trainer = trained(method_named(name), [member(FEATURES, CANDIDATES, np.arange(16), seed) for seed in (0, 1)])
        held = [weakref.ref(each) for each in (trainer, trainer.network, trainer.candidates)]
        del trainer
        assert [each() for each in held] == [None] * 3
    finally:
        gc.enable()


def test_the_record_of_a_gpu_follows_torchs_newer_precision_settings(monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "a GPU")
    assert Hardware("cuda:0").describe()["tf32_convolutions"] is True
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    try:
        assert Hardware("cuda:0").describe()["tf32_convolutions"] is False
    finally:
        torch.backends.cudnn.conv.fp32_precision = "tf32"


@pytest.mark.slow
def test_the_gpu_check_can_be_rehearsed(tmp_path):
    assert check_device("cpu", tmp_path / "check.json", compiles=False)
    checks = json.loads((tmp_path / "check.json").read_text())["checks"]
    assert checks["terial against the CPU, plain"]["largest_gap"] == 0
    assert min(checks[f"resnet18 step, {way}"]["ms"] for way in ("script loop", "plain", "bf16")) > 0


@pytest.mark.slow
@pytest.mark.parametrize("name", DEEP)
def test_a_replayed_step_trains_as_an_eager_one(name, monkeypatch):
    np.testing.assert_allclose(*with_and_without_graphs(name, monkeypatch, backbone="mlp-bn"), atol=1e-5)


BRANCHING = """
from torch import nn

class net(nn.Linear):
    def __init__(self, shape):
        super().__init__(shape[0], 6)
        self.calls = 0

    def forward(self, inputs):
        self.calls += self.training
        return super().forward(inputs if self.calls < 8 else -inputs)
"""


def test_a_users_backbone_keeps_its_python_branches(tmp_path, monkeypatch):
    (tmp_path / "body.py").write_text(BRANCHING)
    backbone = FileBackbone.read(f"{tmp_path}/body.py:net")
    np.testing.assert_array_equal(*with_and_without_graphs("cc", monkeypatch, backbone=backbone))


def test_a_frozen_branch_is_found(monkeypatch):
    signs = cycle([1, 1, -1, -1])
    monkeypatch.setattr(CC, "loss", lambda _, logits, batch: (next(signs) * logits).mean((-2, -1)))
    assert not np.allclose(*with_and_without_graphs("cc", monkeypatch), atol=1e-3)


def test_a_gpu_holds_only_the_images_that_train_and_the_footprint_counts_them():
    train_set, keys = member(IMAGES, CANDIDATES, np.arange(3, 9), batch_size=2)
    held = trainer_of(method_named("cc"), [(train_set, keys)], Hardware("meta")).views.inputs.values
    footprint = new_learner(CC, keys.model_dump()).footprint(IMAGES.shape[1:], 5, 6)
    assert held.nbytes == IMAGES[3:9].nbytes == footprint.peak_bytes(1, 1, on_gpu=True) - footprint.peak_bytes(1, 1)


def test_a_gpu_is_asked_for_determinism_and_the_callers_modes_come_back(monkeypatch):
    for name in ("set_device", "device", "set_rng_state", "get_rng_state"):
        monkeypatch.setattr(torch.cuda, name, lambda *_: nullcontext())
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)

    def modes():
        cudnn = torch.backends.cudnn
        return cudnn.deterministic, cudnn.benchmark, torch.are_deterministic_algorithms_enabled()

    with borrowed_process("cuda:0"):
        Hardware("cuda:0").claim()
        assert modes() == (True, False, True)
    assert modes() == (False, True, False)


def test_cuda_is_started_before_its_generator_is_seeded(monkeypatch):
    generator = torch.Generator()
    monkeypatch.setattr(torch.cuda, "init", lambda: monkeypatch.setattr(torch.cuda, "default_generators", (generator,)))
    monkeypatch.setattr(torch.cuda, "default_generators", ())
    with seeded(7, torch.device("cuda:0")):
        assert generator.initial_seed() == 7
