"""Search by words, which needs nothing, and by vectors, when there is an embedder."""
