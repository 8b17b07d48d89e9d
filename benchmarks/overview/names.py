"""What OpenSpiel calls our games."""

OPEN_SPIEL = {
    "connect4": "connect_four",
    "othello": "othello",
    **{f"go:size={size}": f"go(board_size={size})" for size in range(5, 20)},
}
