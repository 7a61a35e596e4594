"""What ``watch`` and ``diagnose`` write down about a loader: plain records, which rules can read.

A sample is taken apart into ``fields``. Each field gets one of the ``fingerprints``, and
``marking`` puts those of a batch into a table of ``rows``.
``draws`` notes which generators moved meanwhile.
"""
