import pytest

import irnb
from irnb.gpu.device import DEVICE
from tests.support import missing


@pytest.fixture(scope="session")
def wgpu():
    try:
        return DEVICE.adapter
    except irnb.Error:
        missing("wgpu, or a Vulkan driver such as mesa-vulkan-drivers,")
