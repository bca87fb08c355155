import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real textures: Outex_TC_00012/ and brodatz-rotated/."""
    if not os.environ.get("FASTLBP_DATA"):
        pytest.skip("set FASTLBP_DATA to the folder of the real textures")
    return Path(os.environ["FASTLBP_DATA"])
