"""Gives the site the layout of the repository, so that the same relative links work in both."""

from __future__ import annotations

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[2]
PUBLISHED = ["*.md", "crates/*/README.md", "docs/**/*.md", "docs/*.png", "docs/*.svg", "docs/site/*.css"]
# A browser would download these, so each is shown in a page of its own. The values are their languages.
LISTED = {"examples/*.py": "python", "LICENSE": "text"}
LINK_TO_LISTED = re.compile(r"\]\(((?:\.\./)*(?:examples/\w+\.py|LICENSE))\)")


def _matching(pattern: str) -> list[str]:
    return sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob(pattern))


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Keeps the theme's files, and takes all others from the repository's root instead of from docs/."""
    site = Files(file for file in files if file.src_dir != config.docs_dir)
    for pattern in PUBLISHED:
        for name in _matching(pattern):
            site.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    for pattern, language in LISTED.items():
        for name in _matching(pattern):
            text = (ROOT / name).read_text(encoding="utf-8")
            page = File(f"{name}.md", None, config.site_dir, config.use_directory_urls)
            page.content_string = f"---\nsearch:\n  exclude: true\n---\n# {name}\n\n````{language}\n{text}````\n"
            site.append(page)
    return site


def on_page_markdown(markdown: str, **_: object) -> str:
    """Points links to examples and the licence at their pages."""
    return LINK_TO_LISTED.sub(r"](\1.md)", markdown)
