"""Disposable processes in which a probe can do no harm. Nothing here knows any kind of fault."""
