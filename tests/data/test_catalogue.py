import pytest
from torchvision.datasets import CIFAR10, CIFAR100

from pllbench.data.catalogue import CATALOGUE


@pytest.mark.parametrize(("name", "loader"), [("cifar10", CIFAR10), ("cifar100", CIFAR100)])
def test_the_pickled_editions_have_torchvisions_address_and_hashes(name, loader):
    archive, batches, *_ = CATALOGUE[name].editions
    (file,) = archive.files
    assert loader.url in [address + file.name for address in archive.addresses]
    assert file.checksum == f"md5:{loader.tgz_md5}"
    expected = [(batch, f"md5:{digest}") for batch, digest in (*loader.train_list, *loader.test_list)]
    assert [(file.name, file.checksum) for file in batches.files] == expected
