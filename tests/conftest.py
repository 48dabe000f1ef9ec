import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of third-party data and the peers' outputs, which is not in the repository."""
    folder = os.environ.get("JAXSIM_REFERENCE")
    if not folder:
        pytest.skip("JAXSIM_REFERENCE is not set")
    return Path(folder)
