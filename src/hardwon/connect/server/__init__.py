"""`hardwon serve`. `access` and `guard` need no extra; the rest needs `serve`."""
