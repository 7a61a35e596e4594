"""wids' ``widsindex`` command, made safe to run on a shared machine."""

import contextlib
import io
import shlex
import sys
from pathlib import Path
from unittest import mock


def widsindex(arguments: str, folder: Path | str) -> None:
    """Do what ``widsindex ARGUMENTS`` does in a terminal in ``folder``, for local shards.

    The command copies each shard to the fixed path /tmp/shard.tar before it counts the samples.
    Two people at once would count each other's shards, and the second user to try is refused
    permission. So this runs the command's own ``main``, and lets it read each shard in place.
    """
    from wids import wids_dl, wids_index

    with (
        contextlib.chdir(folder),
        contextlib.redirect_stdout(io.StringIO()),  # it echoes each shard's name
        mock.patch.object(sys, "argv", ["widsindex", *shlex.split(arguments)]),
        mock.patch.object(wids_dl, "download_file", lambda shard, _copy: shard),
    ):
        wids_index.main()
