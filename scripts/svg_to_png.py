"""Turn Textual's SVG screenshots into PNG files.

    python scripts/svg_to_png.py SHOT.svg... [--out FOLDER]

Needs rsvg-convert and the Fira Code and DejaVu fonts. On Debian they are librsvg2-bin,
fonts-firacode and fonts-dejavu-core.
"""

import argparse
import html
import re
import shutil
import subprocess
from pathlib import Path

from rich.cells import cell_len

CELL_WIDTH = 12.2
FONTS = "Fira Code, DejaVu Sans Mono, DejaVu Sans"
TEXT_RUN = re.compile(
    r'<text class="([^"]+)" x="([\d.]+)" y="([\d.]+)" textLength[^>]*>(.*?)</text>'
)


def _pin_glyphs(run: re.Match[str]) -> str:
    """One element a glyph, since rsvg ignores textLength and lets braille and frames drift."""
    style, left, y, text = run.groups()
    x = float(left)
    glyphs = []
    for glyph in html.unescape(text):
        if not glyph.isspace():
            glyphs.append(f'<text class="{style}" x="{x:.1f}" y="{y}">{html.escape(glyph)}</text>')
        x += CELL_WIDTH * cell_len(glyph)
    return "".join(glyphs)


def svg_to_png(svg: str, png: Path) -> None:
    svg = re.sub(r"@font-face\s*{.*?}", "", svg, flags=re.DOTALL)
    svg = re.sub(r"font-family: Fira Code[^;]*;", f"font-family: {FONTS};", svg)
    svg = TEXT_RUN.sub(_pin_glyphs, svg)
    subprocess.run(["rsvg-convert", "--output", str(png)], input=svg.encode(), check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Turn Textual's SVG screenshots into PNG files.")
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--out", type=Path, help="the folder to write to (default: beside each)")
    arguments = parser.parse_args()
    if not shutil.which("rsvg-convert"):
        parser.error("rsvg-convert is not installed (Debian: librsvg2-bin)")
    for file in arguments.files:
        png = (arguments.out or file.parent) / f"{file.stem}.png"
        png.parent.mkdir(parents=True, exist_ok=True)
        svg_to_png(file.read_text(encoding="utf-8"), png)
        print(png)


if __name__ == "__main__":
    main()
