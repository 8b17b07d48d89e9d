"""The benchmark of every feature, which scripts/bench runs."""
