"""MiniWoB++ (Liu et al., 2018) as a test of recall: a task comes long after the page that it needs."""
