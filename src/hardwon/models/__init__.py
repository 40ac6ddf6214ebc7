"""Chat models: one Protocol, an adapter for each way to reach one, and the meter that every call passes."""
