"""One module for each topic: its codes, and the rules that find them in plain records."""
