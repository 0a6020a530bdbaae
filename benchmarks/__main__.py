"""Run gepa-lsp beside the gepa library on the simulated worlds, and write the tables and the plot into docs/."""

import argparse
from collections.abc import Mapping
from pathlib import Path

from benchmarks import quality, tuned_library, wall_time
from benchmarks.real.tables import tables

PAGE = Path(__file__).parent.parent / "docs" / "benchmarks.md"
REAL_RESULTS = Path(__file__).parent / "real" / "results"


def publish(sections: Mapping[str, str]) -> None:
    """Each table replaces what stands between its two comments in the page."""
    page = PAGE.read_text(encoding="utf-8")
    for name, text in sections.items():
        print(text, end="\n\n", flush=True)
        start, end = f"<!-- {name} -->", f"<!-- /{name} -->"
        page = f"{page[: page.index(start)]}{start}\n{text}\n{page[page.index(end) :]}"
    PAGE.write_text(page, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("part", nargs="?", choices=["real", "quality", "tuned", "time"], help="only this part")
    part = parser.parse_args().part
    if part in (None, "real"):
        publish({"real": tables(REAL_RESULTS)})
    if part in (None, "quality"):
        publish(quality.sections(range(30), PAGE.with_suffix(".png")))
    if part in (None, "tuned"):
        publish(tuned_library.sections(range(30)))
    if part in (None, "time"):
        publish(wall_time.sections(range(3)))


if __name__ == "__main__":
    main()
