"""One module for each part of the inspector. A view is a function from a `Visit` to a response."""
