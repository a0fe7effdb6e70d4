import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms.v2 import functional as reference

from pllbench.methods.base import Settings
from pllbench.methods.deep.proden import PRODEN
from pllbench.training.augmentation import OPERATIONS, Augmentation
from pllbench.training.hardware import Hardware
from pllbench.training.randomness import Noise
from tests.support import blobs, member, trained, trainer_of

CPU = torch.device("cpu")
PIXELS = np.random.default_rng(0).integers(20, 220, size=(64, 3, 16, 16), dtype=np.uint8)
IMAGES = torch.tensor(PIXELS).float()
FEATURES, _, CANDIDATES = blobs(64)
AUGMENTATION = Augmentation(IMAGES.shape[1:], mirror=True, device=CPU)


def noise(images, step=0):
    return Noise([0], "test", (images, Augmentation.DRAWS), CPU).at(torch.tensor(step))[0]


def amounts(name="identity", amount=0.0):
    return {each: torch.full((len(IMAGES), 1, 1), amount if each == name else 0.0) for each in OPERATIONS}


def test_noise_is_uniform_and_unrelated_between_steps_places_and_models():
    source = Noise([1, 2], "test", (500,), CPU)
    values = torch.stack([source.at(torch.tensor(step)) for step in range(200)]).numpy()
    assert values.min() > 0 and values.max() < 1
    assert stats.kstest(values.ravel(), "uniform").pvalue > 0.01
    for first, second in ((values[1:], values[:-1]), (values[..., 1:], values[..., :-1]), values.swapaxes(0, 1)):
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.015


@pytest.mark.parametrize("mirror", [False, True])
def test_weak_views_are_all_the_padded_crops_and_nothing_else(mirror):
    padded = torch.nn.functional.pad(IMAGES[0], (2, 2, 2, 2))
    crops = [padded[:, top : top + 16, left : left + 16] for top in range(5) for left in range(5)]
    crops += [crop.flip(-1) for crop in crops] if mirror else []
    views = Augmentation(IMAGES.shape[1:], mirror, CPU).apply("weak", IMAGES[:1].expand(600, -1, -1, -1), noise(600))
    assert {view.numpy().tobytes() for view in views} == {crop.numpy().tobytes() for crop in crops}


@pytest.mark.parametrize(
    ("name", "amount", "expected"),
    [
        ("identity", 1.0, lambda images: images),
        ("autocontrast", -0.1, reference.autocontrast),
        ("brightness", 0.5, lambda images: reference.adjust_brightness(images, 1.45)),
        ("contrast", 0.5, lambda images: reference.adjust_contrast(images, 0.55)),
        ("saturation", -0.5, lambda images: reference.adjust_saturation(images, 1.45)),
        ("posterise", 0.7, lambda images: reference.posterize(images, 5)),
        ("solarise", 0.5, lambda images: reference.solarize(images, 128)),
    ],
)
def test_colour_operations_agree_with_torchvision(name, amount, expected):
    changed = AUGMENTATION.recolour(IMAGES, amounts(name, amount))
    torch.testing.assert_close(changed, expected(torch.tensor(PIXELS)).float(), atol=1, rtol=0)


def test_geometric_operations():
    assert torch.equal(AUGMENTATION.warp(IMAGES, amounts()), IMAGES)
    assert torch.equal(AUGMENTATION.warp(IMAGES, amounts("rotate", 3.0)), IMAGES.rot90(1, (-2, -1)))
    moved = AUGMENTATION.warp(IMAGES, amounts("translate-x", 1.0))
    assert torch.equal(moved[..., :-5], IMAGES[..., 5:]) and not moved[..., -5:].any()
    sheared = AUGMENTATION.warp(IMAGES, amounts("shear-x", 1.0))
    assert torch.equal(sheared[..., -1, :-2], IMAGES[..., -1, 2:])
    assert torch.equal(sheared[..., 8, :], IMAGES[..., 8, :])


@pytest.mark.parametrize("shape", [(3, 16, 16), (1, 9, 14), (4, 2, 2)])
def test_strong_views_differ_per_image_and_stay_images(shape):
    images = torch.arange(float(np.prod(shape))).mul(37).remainder(256).view(shape).repeat(50, 1, 1, 1)
    before = images.clone()
    views = Augmentation(shape, True, CPU).apply("strong", images, noise(50))
    assert views.shape == images.shape and views.min() >= 0 and views.max() <= 255
    assert len(views.unique(dim=0)) > 40
    assert torch.equal(images, before)


class Watcher(PRODEN):
    def __init__(self, *views):
        super().__init__(Settings())
        self.views, self.seen = views, []

    def loss(self, logits, batch):
        self.seen.append(torch.stack([batch.inputs, *batch.views]))
        return super().loss(logits, batch)


def members(*seeds, features=PIXELS, **training):
    return [member(features, CANDIDATES, np.arange(64), seed, **training) for seed in seeds]


def seen(*views, seeds=(0,), features=PIXELS, **training):
    """(step, view, model, row, ...)"""
    return torch.stack(trained(Watcher(*views), members(*seeds, features=features, **training)).method.seen)


def test_every_method_of_a_trial_gets_the_same_first_view():
    alone, with_more = seen(augment="weak"), seen("weak", "strong", augment="weak")
    assert torch.equal(alone[:, 0], with_more[:, 0])
    assert len(with_more.unique(dim=1)[0]) == 3
    assert not torch.equal(alone, seen()) and not torch.equal(alone, seen(augment="strong"))
    assert torch.equal(seen()[:, 0], seen("strong")[:, 0])


def test_views_do_not_depend_on_the_stack():
    assert torch.equal(seen(seeds=(0, 1), augment="strong")[:, :, 1], seen(seeds=(1,), augment="strong")[:, :, 0])


def test_on_tabular_data_the_views_coincide():
    views = seen("strong", features=FEATURES, augment="strong")
    assert torch.equal(views[:, 1], seen(features=FEATURES)[:, 0]) and torch.equal(views[:, 0], views[:, 1])


def test_a_resumed_run_meets_the_same_views():
    first, second = (trainer_of(Watcher(), members(0, augment="strong")) for _ in range(2))
    next(first.train())
    second.restore(first.snapshot())
    list(second.train())
    assert torch.equal(torch.stack(first.method.seen + second.method.seen), seen(augment="strong"))


@pytest.mark.gpu
def test_a_cuda_graph_draws_the_views_of_the_cpu():
    stack = members(0, 1, augment="strong", mirror=True, epochs=6, optimizer="sgd", lr=1e-3)
    trainers = [
        trainer_of(PRODEN(Settings()), stack, hardware)
        for hardware in (Hardware(), Hardware("cuda:0", 1, frozenset(["cuda-graphs"])))
    ]
    on_cpu, on_gpu = ([trainer.losses() for _ in trainer.train()] for trainer in trainers)
    np.testing.assert_allclose(on_gpu, on_cpu, rtol=0.01)
