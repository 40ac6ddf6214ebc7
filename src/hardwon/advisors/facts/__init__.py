"""What is true now: state a fact that matters, and correct a draft that uses a revoked value."""
