"""What ``watch`` and ``diagnose`` write down about a loader: plain records, which rules can read.

The ``recorder`` looks at each fetch. It takes the samples apart into ``fields``, and gives each
field one of the ``fingerprints``. ``marking`` puts those into a table of ``rows``, and ``draws``
notes which generators moved. The fetches of an epoch add up to one of the ``passes``, and all
records about a loader are its ``evidence``.
"""
