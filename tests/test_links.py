"""Every link in the manual, and every page that the source names, leads somewhere."""

import re

from support import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link of a page, as the file and the anchor that it leads to."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_and_anchor_resolves():
    broken = [
        f"{page.relative_to(ROOT)} links to {file}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    linked = {file for file, _ in links(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}


def test_every_page_that_the_source_names_exists():
    folders = ("msop_harness", "plugins", "tasks", "benchmarks")
    files = [
        file for folder in folders for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".yaml", ".js")
    ]
    named = {
        (str(file.relative_to(ROOT)), path)
        for file in files
        for path in re.findall(r"(?<![\w/])docs/[\w./-]+\.(?:md|json)", file.read_text("utf-8"))
    }
    assert named
    assert {(file, path) for file, path in named if not (ROOT / path).is_file()} == set()


def test_every_source_file_that_the_pages_for_contributors_name_exists():
    text = prose(ROOT / "CONTRIBUTING.md") + prose(ROOT / "docs/contributing/architecture.md")
    named = set(re.findall(r"`([\w/]+/(?:\w+\.py)?)`", text)) - {"venv/"}
    assert len(named) > 20
    assert {
        path for path in named if not (ROOT / path).exists() and not (ROOT / "msop_harness" / path).exists()
    } == set()
