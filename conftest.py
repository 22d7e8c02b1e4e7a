import os
from pathlib import Path

import hypothesis
import pytest

# Google's auth library probes the cloud metadata address unless this is set before its import.
os.environ["NO_GCE_CHECK"] = "true"

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

pytest_plugins = ["tests.runners"]


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside data with published answers, which a user's clone lacks."""
    folder = Path(__file__).resolve().parent.parent / "shared" / "data"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the outside data in ../shared/data is absent")
    return folder


@pytest.fixture(autouse=True, scope="session")
def _names_for_examples(doctest_namespace):
    from examples import show

    doctest_namespace.update({name: getattr(show, name) for name in show.__all__})
