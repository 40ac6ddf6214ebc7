"""The PostgreSQL database: one schema, shared by any number of processes and machines."""
