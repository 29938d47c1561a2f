import threading
from contextlib import ExitStack

import httpx
import pytest

from clickwise.serving.app import Service
from clickwise.serving.limits import Limits
from clickwise.serving.served import Watcher
from clickwise.serving.server import listen, server_for, url_of


@pytest.fixture
def serve(tmp_path):
    """Saves a model in tmp_path/served, serves it on a free loopback port and returns a client."""
    with ExitStack() as stack:

        def start(model, token=None, **limits):
            model.save(tmp_path / "served")
            server = server_for(Service(Watcher(tmp_path / "served", Limits(**limits)), token))
            listener = stack.enter_context(listen("127.0.0.1", 0, token))
            client = httpx.Client(base_url=url_of(listener), timeout=30, trust_env=False)
            thread = threading.Thread(target=server.run, args=([listener.dup()],))
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return stack.enter_context(client)

        yield start
