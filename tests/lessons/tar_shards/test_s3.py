"""The S3 endpoint: private to its block, blind to the user's AWS set-up, always stopped."""

import http.client
import os
import pickle
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlparse

import psutil
import pytest

from loaderlab.lessons.tar_shards.s3 import Request, local_s3


@contextmanager
def client():
    with local_s3() as (connect, requests), closing(connect()) as s3:
        yield s3, requests


def listening(pid=None):
    connections = psutil.Process(pid).net_connections("tcp")
    return {tuple(c.laddr) for c in connections if c.status == psutil.CONN_LISTEN}


def address(s3):
    url = urlparse(s3.meta.endpoint_url)
    return url.hostname, url.port


def test_it_logs_requests_and_starts_empty():
    for _ in range(2):
        with client() as (s3, requests):
            assert s3.list_buckets()["Buckets"] == []
            s3.create_bucket(Bucket="pets")
            s3.put_object(Bucket="pets", Key="a", Body=b"0123456789")
            assert s3.get_object(Bucket="pets", Key="a", Range="bytes=2-4")["Body"].read() == b"234"
        assert len(requests) == 4
        assert requests[-1] == Request("GET", "/pets/a", "bytes=2-4", 206, 3)


@pytest.mark.parametrize("asked", ["2-4", "byte=2-4", "bytes==2-4", "bytes 2-4", "bytes=2:4"])
def test_a_range_in_another_form_gets_the_whole_object(asked):
    with client() as (s3, requests):
        s3.create_bucket(Bucket="pets")
        s3.put_object(Bucket="pets", Key="a", Body=b"0123456789")
        assert s3.get_object(Bucket="pets", Key="a", Range=asked)["Body"].read() == b"0123456789"
    assert requests[-1] == Request("GET", "/pets/a", asked, 200, 10)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_it_listens_on_loopback_and_stops_on_an_error(error):
    before, threads = listening(), set(threading.enumerate())
    with pytest.raises(error), client() as (s3, _):
        assert listening() - before == {("127.0.0.1", address(s3)[1])}
        started = set(threading.enumerate()) - threads
        raise error
    assert listening() == before
    assert started and not any(thread.is_alive() for thread in started)


def test_two_learners_share_nothing_and_a_kill_leaves_no_process():
    script = (
        "from loaderlab.lessons.tar_shards.s3 import local_s3\n"
        "with local_s3() as (connect, _):\n"
        "    s3 = connect()\n"
        "    s3.create_bucket(Bucket='theirs')\n"
        "    input(f'{s3.meta.endpoint_url}\\n')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as other:
        theirs = "127.0.0.1", urlparse(other.stdout.readline().strip()).port
        with client() as (s3, _):
            assert address(s3) != theirs
            assert s3.list_buckets()["Buckets"] == []
        # The socket belongs to that one process, so it goes when the process does.
        assert listening(other.pid) == {theirs}
        assert psutil.Process(other.pid).children(recursive=True) == []
        other.kill()


def test_a_stranger_is_refused():
    with client() as (s3, requests):
        connection = http.client.HTTPConnection(*address(s3))
        connection.request("GET", "/")
        assert connection.getresponse().status == 403
        connection.close()
    assert requests == []


def test_the_users_settings_are_ignored_and_restored(tmp_path, monkeypatch):
    (tmp_path / ".aws").mkdir()
    for name in ("config", "credentials"):
        (tmp_path / ".aws" / name).write_text("boto3 would refuse to parse this", encoding="utf-8")
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        url = f"http://127.0.0.1:{decoy.getsockname()[1]}"
        for name in ("http_proxy", "HTTP_PROXY", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"):
            monkeypatch.setenv(name, url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.setenv("AWS_PROFILE", "production")
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)
        before = dict(os.environ)
        with local_s3() as (connect, requests):
            assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
            connect().create_bucket(Bucket="pets")
            os.environ.update(before)  # as in a worker from a fork server that started earlier
            pickle.loads(pickle.dumps(connect))().head_bucket(Bucket="pets")
        assert (len(requests), dict(os.environ)) == (2, before)
        decoy.setblocking(False)
        with pytest.raises(BlockingIOError):
            decoy.accept()
