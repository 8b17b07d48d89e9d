"""The settings of a convolution, as the operators take them."""

from collections.abc import Sequence

Sizes = int | Sequence[int]


def per_axis(name: str, sizes: Sizes, rank: int) -> tuple[int, ...]:
    values = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,) * rank
    if len(values) != rank or not all(hasattr(value, "__index__") for value in values):
        raise ValueError(
            f"{name} must be an integer, or one for each of {rank} spatial axes, not {sizes!r}"
        )
    return tuple(map(int, values))


def padding_cells(padding: Sizes | str, rank: int) -> tuple[int, ...]:
    """Empty for "same"."""
    if not isinstance(padding, str):
        return per_axis("padding", padding, rank)
    if padding.lower() not in ("same", "valid"):
        raise ValueError(f"padding must be 'same', 'valid' or a number of cells, not {padding!r}")
    return () if padding.lower() == "same" else (0,) * rank
