"""Data, pictures and checker helpers that several lessons use."""
