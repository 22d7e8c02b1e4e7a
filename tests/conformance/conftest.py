import pytest

from beam_patterns.io.readers import planning


def pytest_collection_modifyitems(config, items):
    """In process and on Prism, workers are threads of the driver, so they cannot differ from it."""
    if config.getoption("runner") in ("fnapi", "prism"):
        apart = [item for item in items if "workers" in getattr(item, "fixturenames", ())]
        config.hook.pytest_deselected(items=apart)
        items[:] = [item for item in items if item not in apart]


@pytest.fixture(scope="session")
def engine(pytestconfig):
    return pytestconfig.getoption("runner")


@pytest.fixture(scope="session")
def flags(runner_flags):
    return tuple(runner_flags)


@pytest.fixture(autouse=True, scope="module")
def _as_for_a_large_job(pytestconfig):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "_FILES_PER_BATCH", 1)
        patch.setenv("PYTHONHASHSEED", "random")
        patch.setenv("PYTHONPATH", str(pytestconfig.rootpath))
        yield
