import pytest
from torchvision.datasets import CIFAR10, CIFAR100

from pllbench.data.catalogue import CATALOGUE


@pytest.mark.parametrize(("name", "loader"), [("cifar10", CIFAR10), ("cifar100", CIFAR100)])
def test_the_pickled_editions_have_torchvisions_address_and_hashes(name, loader):
    *_, archive, batches = CATALOGUE[name].editions
    (file,) = archive.files
    assert (archive.addresses[0] + file.name, file.checksum) == (loader.url, f"md5:{loader.tgz_md5}")
    expected = [(batch, f"md5:{digest}") for batch, digest in (*loader.train_list, *loader.test_list)]
    assert [(file.name, file.checksum) for file in batches.files] == expected
