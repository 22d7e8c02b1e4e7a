import contextlib
import inspect
import shutil
from urllib.parse import urlsplit

import apache_beam as beam
import pytest

from beam_patterns.pipelines.cli import commands
from tests.docs.pages import INDEX, PAGES, REFERENCE, ROOT, anchors, links
from tests.docs.reference import public_names, reference
from tests.docs.running import mismatches

# The index runs first, for all pages. The blocks of the other are formulas.
NOT_RUN = {INDEX.name, "stored-formats.md"}


def check_examples(page, folder):
    with contextlib.chdir(folder):
        faults = [
            f"{page.name}:{each.line}: {each.source}shows\n{each.output}but printed\n{printed}"
            for each, printed in mismatches(page)
        ]
    assert not faults, "\n".join(faults)


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory):
    """What a reader has after the index, whose examples make the data for the other pages."""
    folder = tmp_path_factory.mktemp("reader")
    shutil.copytree(ROOT / "examples", folder / "examples")
    check_examples(INDEX, folder)
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name not in NOT_RUN], ids=lambda p: p.stem
)
def test_examples_print_what_the_page_shows(page, readers_folder, tmp_path):
    check_examples(page, shutil.copytree(readers_folder, tmp_path / "reader"))


@pytest.mark.parametrize(
    ("block", "fault"),
    [
        ("```pycon\n>>> 1 + 1\n3\n```", r"but printed\s+2"),
        ("```console\n$ beam-patterns generate --rows 1 -q\n```", r"but printed\s+{"),
        ("```sh\nbeam-patterns sort absent.csv --by id\n```", "absent.csv"),
        ("```sh\nexit 1\n```", "page.md:2"),
        ("```python\nbp.Absent\n```", "Absent"),
        ("<!-- not run: slow -->\n```sh\nbeam-patterns sort a.csv --by id --typo\n```", "--typo"),
        ("    beam-patterns --help", "fence this"),
    ],
)
def test_a_wrong_example_fails(block, fault, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"{block}\n")
    with pytest.raises(Exception, match=fault):
        check_examples(page, tmp_path)


def test_the_index_lists_every_transform_and_command():
    transforms = [
        name.removeprefix("graph.")
        for name, thing in public_names().items()
        if inspect.isclass(thing) and issubclass(thing, beam.PTransform)
    ]
    names = [*transforms, *(command.name for command in commands())]
    assert {"Join", "MessagePassing", "bloom build"} <= set(names)
    assert [name for name in names if f"`{name}`" not in INDEX.read_text()] == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert {f"docs/{page.name}" for page in others} - set(links(readme)) == set()


def test_the_reference_is_current():
    assert REFERENCE.read_text() == reference(), "run `make reference`"


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_relative_links_resolve(page):
    def resolves(link):
        target = page.parent / link.path if link.path else page
        return target.exists() and (not link.fragment or link.fragment in anchors(target))

    relative = [link for link in map(urlsplit, links(page)) if not link.scheme]
    assert [link.geturl() for link in relative if not resolves(link)] == []
