"""One module for each topic: its plain records, and the rules that turn them into findings."""
