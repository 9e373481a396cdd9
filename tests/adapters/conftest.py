import gc

import pytest
import torch
from support.loaders import write_source


@pytest.fixture(scope="module", autouse=True)
def _quick_tiny_models():
    """Threads only slow tiny models down, and each Trainer collects garbage among all that is imported."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    gc.freeze()
    yield
    torch.set_num_threads(threads)
    gc.unfreeze()


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    return {"sources": [write_source(folder, "a", [9, 14]), write_source(folder, "b", [12])]}
