"""An S3 endpoint on loopback for the length of a ``with`` block, and a log of what it is asked.

moto imitates S3 in a thread of this process, so the endpoint ends when the kernel is killed.
"""

import os
import re
import secrets
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

from werkzeug.serving import ThreadedWSGIServer, WSGIRequestHandler
from werkzeug.wrappers import Request as HttpRequest
from werkzeug.wrappers import Response


@dataclass(frozen=True)
class Request:
    """One HTTP request, as the server saw it."""

    method: str
    path: str
    range: str  # the Range header, if any
    status: int
    returned: int  # bytes in the reply's body


class _Server(ThreadedWSGIServer):
    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # HTTPServer's own would also ask DNS for a name


class _Quiet(WSGIRequestHandler):
    def log(self, type: str, message: str, *args: Any) -> None:
        pass


@contextmanager
def local_s3() -> Iterator[tuple[Callable[[], Any], list[Request]]]:
    """Yield a function that makes a boto3 client for an empty S3, and the list of its requests.

    The function can be pickled, so each worker can make a client of its own. The endpoint stops
    and its objects are dropped however the block ends. Use one at a time.

    >>> with local_s3() as (connect, requests):
    ...     _ = connect().create_bucket(Bucket="pets")
    >>> [(request.method, request.path) for request in requests]
    [('PUT', '/pets')]
    """
    with ExitStack() as cleanup:
        cleanup.enter_context(_without_aws_settings())
        from moto.s3.models import s3_backends

        cleanup.callback(s3_backends.reset)
        access_key = f"dummy{secrets.token_hex(8)}"
        requests: list[Request] = []
        server = _Server("127.0.0.1", 0, _application(access_key, requests), _Quiet)  # 0: any port
        cleanup.callback(server.server_close)
        thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
        thread.start()
        cleanup.callback(thread.join)
        cleanup.callback(server.shutdown)
        yield partial(_client, server.port, access_key), requests


@contextmanager
def _without_aws_settings() -> Iterator[None]:
    """Hide the user's profiles, credentials and endpoints from boto3 and moto, for a while."""
    with mock.patch.dict(os.environ):
        for name in list(os.environ):
            if name.upper().startswith(("AWS_", "BOTO", "MOTO_", "S3_")):
                del os.environ[name]
        os.environ.update(
            AWS_CONFIG_FILE=os.devnull,
            AWS_SHARED_CREDENTIALS_FILE=os.devnull,
            BOTO_CONFIG=os.devnull,
            AWS_EC2_METADATA_DISABLED="true",
        )
        yield


@_without_aws_settings()  # again: a worker from a fork server does not get our environment
def _client(port: int, access_key: str) -> Any:
    import boto3
    from botocore.config import Config

    return boto3.Session().client(  # boto3.client() would use, and keep, the default session
        "s3",
        endpoint_url=f"http://127.0.0.1:{port}",
        aws_access_key_id=access_key,
        aws_secret_access_key="dummy",
        region_name="us-east-1",
        config=Config(
            proxies={},  # None would mean the environment's
            retries={"total_max_attempts": 1},  # a retry would change the count
            s3={"addressing_style": "path"},
        ),
    )


def _application(access_key: str, requests: list[Request]) -> Any:
    from moto.moto_server.werkzeug_app import create_backend_app

    s3 = create_backend_app("s3")

    @HttpRequest.application
    def application(request: HttpRequest) -> Response:
        # Everyone on this machine can reach loopback. Only our own client knows the key.
        if access_key not in request.headers.get("Authorization", ""):
            return Response("This endpoint belongs to another notebook.", status=403)
        byte_range = request.headers.get("Range", "")
        asked = request.method, request.path, byte_range
        # S3 ignores a range that it cannot read. moto accepts some of those, and crashes on others.
        if not re.fullmatch(r"bytes=\d*-\d*", byte_range):
            request.environ.pop("HTTP_RANGE", None)
        response = Response.from_app(s3, request.environ, buffered=True)
        requests.append(Request(*asked, response.status_code, len(response.get_data())))
        return response

    return application
