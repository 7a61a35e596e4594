from clock import clock  # noqa: F401
from forks import cheap_forks  # noqa: F401
