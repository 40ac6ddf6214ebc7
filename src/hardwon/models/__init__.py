"""Chat models: one Protocol, an adapter for each way of reaching one, and the meter that every call passes."""
