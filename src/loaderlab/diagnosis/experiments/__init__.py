"""The probes. Each runs on a copy of the loader, and writes the records of some topics."""
