import pytest

from tests.notebook.harness import Lab, Shell


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    """One JupyterLab server and one Chromium for all tests."""
    with Lab(tmp_path_factory.mktemp("lab")) as running:
        yield running


@pytest.fixture
def notebook(lab):
    """A notebook in JupyterLab. The page is shared, but each test starts with one empty cell."""
    page = lab.notebook
    page.reset()
    yield page
    assert page.complaints == []


@pytest.fixture
def shell():
    """IPython in this process, with the magics loaded. It is quick, and shows what a kernel would send."""
    with Shell() as running:
        yield running
