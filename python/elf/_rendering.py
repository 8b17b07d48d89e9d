"""What an environment's `render` gives: the game's text, or its picture as pixels."""

import enum
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from elf._native import Error, State

LONGER_SIDE = 480
_OVERSAMPLING = 2  # Pillow does not smooth edges.


class _Form(enum.IntEnum):
    """As in elf_core/picture.h."""

    BOX = 0
    LINE = 1
    LABEL = 2


def metadata(state: State, mode: str | None) -> dict[str, Any]:
    """An environment's render modes and rate. Raises unless `mode` is among them, or None."""
    picture = state.picture()
    modes = ["ansi", "rgb_array"] if picture else ["ansi"]
    if mode is not None and mode not in modes:
        raise Error(f"render_mode must be None or, for this game, one of {modes}, not {mode!r}")
    return {"render_modes": modes, "render_fps": max(round(1 / picture[2]), 1) if picture else 4}


def render(state: State, mode: str | None) -> Any:
    if mode == "rgb_array":
        return _pixels(state)
    return state.text() if mode else None


def _pixels(state: State) -> NDArray[np.uint8]:
    picture = state.picture()
    if picture is None:
        raise Error("the game has no picture of this state")
    (left, top, *extent), background, _, figures = picture
    scale = _OVERSAMPLING * LONGER_SIDE / max(extent)
    # Video encoders want even sizes.
    step = 2 * _OVERSAMPLING
    columns, rows = (step * max(round(length * scale / step), 1) for length in extent)
    image = Image.new("RGB", (columns, rows), f"#{background >> 8:06x}")
    pen = ImageDraw.Draw(image, "RGBA")
    for form, (x, y, width, height), rgba, radius, thickness, text in figures:
        color = f"#{rgba:08x}"
        start = round((x - left) * scale), round((y - top) * scale)
        end = round((x + width - left) * scale), round((y + height - top) * scale)
        rim = max(round(thickness * scale), 1)
        if form == _Form.LABEL:
            pen.text(start, text, color, ImageFont.load_default(max(height * scale, 1)), "mm")
        elif form == _Form.LINE:
            pen.line([start, end], color, rim)
            for tip in (start, end):
                pen.circle(tip, (rim - 1) / 2, color)
        elif start[0] < end[0] and start[1] < end[1]:
            fill, outline = (None, color) if thickness else (color, None)
            box = (*start, end[0] - 1, end[1] - 1)
            pen.rounded_rectangle(box, radius * scale, fill, outline, rim)
    return np.array(image.reduce(_OVERSAMPLING))
