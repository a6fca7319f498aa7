"""The settings of `cluster.yaml`, and the Dask client that they lead to."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from fuzzsweep.datasets.settings import Settings
from fuzzsweep.sweeps.file import Document


class Cluster(Settings):
    type: Literal["local"] = "local"
    workers: Annotated[int, Field(ge=0)] | None = None  # by default, one for each core
    store: str | None = None

    @contextmanager
    def client(self) -> Iterator[Any]:
        """Single-threaded worker processes that listen on loopback only."""
        from dask.system import CPU_COUNT
        from distributed import Client, LocalCluster

        with _leaving_this_process_alone():
            cluster = LocalCluster(
                n_workers=self.workers or CPU_COUNT,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
            )
            with cluster, Client(cluster, set_as_default=False) as client:
                yield client


@contextmanager
def _leaving_this_process_alone() -> Iterator[None]:
    """Keep workers from running the user's script again, and Dask from changing our environment."""
    main, environment = sys.modules["__main__"], dict(os.environ)
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)


def cluster_from(
    written: str | PathLike[str] | dict[str, Any] | None, workers: int | None
) -> Cluster:
    """From a file or a dict; `workers` overrides its number."""
    document = (
        Document(written or {})
        if not isinstance(written, str | PathLike)
        else Document.read(Path(written))
    )
    with document.blamed():
        content = document.content | ({} if workers is None else {"workers": workers})
        return Cluster.model_validate(content, context={"folder": document.folder})
