"""`clickwise serve`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option

from clickwise.cli import options
from clickwise.cli.output import note
from clickwise.errors import import_extra
from clickwise.serving.limits import MIB, Limits


def serve(
    folder: options.ModelFolder,
    host: Annotated[str, Option(help="Anything but loopback needs a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    token_file: Annotated[
        Path | None, Option(help="A file that holds the bearer token. Or set CLICKWISE_TOKEN.")
    ] = None,
    max_rows: Annotated[int, Option(min=1, help="The most rows in one request.")] = Limits.rows,
    max_body_mib: Annotated[int, Option(min=1, help="The largest body.")] = Limits.body_bytes // MIB,
    threads: Annotated[int, Option(min=1, max=1024, help="Cores for one request's networks.")] = 1,
    precision: options.Precision = "fp32",
) -> None:
    """Serve a model over HTTP, and switch to each new one that is saved in its folder."""
    for module in ("fastapi", "uvicorn", "prometheus_client"):
        import_extra(module, "serve")
    import contextlib
    import gc
    import logging

    from clickwise.serving.access import check_exposure

    token = os.environ.get("CLICKWISE_TOKEN")
    if token_file is not None:
        token = token_file.read_text(encoding="utf-8-sig", errors="replace")
    token = token and token.strip()
    check_exposure(host, token)

    import torch

    from clickwise.serving.app import Service
    from clickwise.serving.served import Watcher, log
    from clickwise.serving.server import listen, server_for, url_of

    torch.set_num_threads(threads)
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    gc.freeze()  # A full collection would walk all that the imports made, while requests wait.
    watcher = Watcher(folder, Limits(max_rows, max_body_mib * MIB), precision)
    with listen(host, port, token) as listener, contextlib.suppress(KeyboardInterrupt):
        note(f"Serving model {watcher.current.version} on {url_of(listener)} (see /docs). Ctrl-C stops.")
        server_for(Service(watcher, token)).run([listener])
