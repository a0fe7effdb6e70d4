import pytest
import torch

from pllbench.networks.backbone import Classifier
from pllbench.networks.convolutional import resnet18, resnet32


@pytest.mark.parametrize(("build", "parameters"), [(resnet18, 11_173_962), (resnet32, 466_906)])
def test_the_parameter_count_on_cifar10(build, parameters):
    assert sum(each.numel() for each in Classifier(build((3, 32, 32)), 10).parameters()) == parameters


@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 28, 28)])
def test_resnet18_halves_the_image_only_three_times(shape):
    backbone = resnet18(shape)
    assert backbone.layers[:-1](torch.rand(2, *shape)).shape == (2, 512, 4, 4)
    assert backbone(torch.rand(1, 2, *shape)).shape == (1, 2, backbone.width)
