"""Games on the machines of a Ray cluster. Only this package imports Ray."""
