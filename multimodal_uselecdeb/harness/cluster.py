"""Ray, kept to itself: no usage reports, dashboard or cloud look-ups, and on loopback unless told otherwise.

Ray's own switches are not enough. With the dashboard and the reports both off, `ray.init` and `ray start`
still start the dashboard's process, which asks the clouds' metadata addresses where it is. So nodes are
started here.
"""

import ipaddress
import logging
import math
import os
import socket
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from multimodal_uselecdeb.errors import UselecdebError, needing_extra
from multimodal_uselecdeb.harness.registry import ModelSpec

LOOPBACK = "127.0.0.1"
PRIVATE = "local"  # in place of an address: a node that lasts as long as the run
# Nodes are started through Ray's private classes. Before raising this, read what a new release starts.
CHECKED_RELEASE = "2.61"
_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system. Ray then does not look for its address by connecting a socket towards a public host.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_enable_metrics_collection": "0",
    # Under `uv run`, Ray would send the whole working directory to the cluster, and install it there.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "RAY_AIR_NEW_OUTPUT": "0",  # which prints a banner at any verbosity
}
_WORKER_ENVIRONMENT = {"RAY_CHDIR_TO_TRIAL_DIR": "0"}  # a setting may be a relative path
_CONNECT_SECONDS = 5
_RESOURCE_STEPS = 10_000  # Ray counts in these fractions


class Share(NamedTuple):
    """How many workers there are, and what each one takes."""

    workers: int
    cpus: float
    gpus: float


def import_ray(purpose: str = "A cluster") -> Any:
    os.environ.update(_ENVIRONMENT)
    with needing_extra("ray", purpose):
        import ray
        from ray._private import ray_constants
    # In case Ray was imported earlier.
    ray_constants.ENABLE_RAY_CLUSTER = ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    return ray


@contextmanager
def node(
    host: str = LOOPBACK, port: int = 0, join: str | None = None, cpus: int | None = None
) -> Iterator[Any]:
    """A head that listens on `host` and `port`, or a node that joins the head at `join`."""
    ray = import_ray()
    if not ray.__version__.startswith(f"{CHECKED_RELEASE}."):
        raise UselecdebError(
            f"This release cannot turn off the dashboard and the cloud look-ups of Ray {ray.__version__}. "
            f'Install "ray[tune]=={CHECKED_RELEASE}.*".'
        )
    from ray._private.authentication.authentication_token_setup import ensure_token_if_auth_enabled
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class QuietNode(Node):
        def start_api_server(self, **_: object) -> None:
            """That is the dashboard's process."""

    _check_free(host, 0 if join else port)
    place = {"gcs_address": _reached(join)} if join else {"gcs_server_port": port}
    # Without a count, a machine with TPUs asks the metadata address about them.
    parameters = RayParams(
        node_ip_address=host, num_cpus=cpus, resources={"TPU": 0}, no_monitor=True, **place
    )
    with _explaining(ray, join or host):
        ensure_token_if_auth_enabled(create_token_if_missing=not join)
        started = QuietNode(parameters, head=not join, shutdown_at_exit=False)
    try:
        yield started
    finally:
        started.kill_all_processes(check_alive=False, allow_graceful=True)


def ended_services(started: Any) -> list[str]:
    """Those that a node cannot work without."""
    return [name for name, _ in started.dead_processes() if name in ("raylet", "gcs_server")]


@contextmanager
def connected(address: str, specs: Sequence[ModelSpec], jobs: int | None) -> Iterator[Share]:
    """Join a cluster as its driver, and send it the models' code."""
    ray = import_ray()
    if ray.is_initialized():
        raise UselecdebError("This process is already connected to Ray. Call ray.shutdown() first.")
    with ExitStack() as stack:
        address = stack.enter_context(node()).gcs_address if address == PRIVATE else _reached(address)
        stack.callback(ray.shutdown)
        with _explaining(ray, address):
            sent = {"py_modules": _own_code(specs), "env_vars": _WORKER_ENVIRONMENT}
            ray.init(address, logging_level=logging.ERROR, runtime_env=sent)
        yield share_of([each["Resources"] for each in ray.nodes() if each["Alive"]], jobs)


def share_of(nodes: Sequence[dict[str, float]], jobs: int | None) -> Share:
    """Divide the GPUs evenly, or the nodes if there are none. By default each of them gets one worker."""
    nodes = [resources for resources in nodes if resources.get("CPU")]
    cpus_of_gpus = [each["CPU"] / each["GPU"] for each in nodes for _ in range(int(each.get("GPU", 0)))]
    units = cpus_of_gpus or [each["CPU"] for each in nodes]
    if not units:
        raise UselecdebError("The Ray cluster has no node with a CPU to run on.")
    workers = jobs or len(units)
    sharing = math.ceil(workers / len(units))
    return Share(workers, _amount(min(units) / sharing), _amount(1 / sharing) if cpus_of_gpus else 0)


def _amount(share: float) -> float:
    return math.floor(share) or math.floor(share * _RESOURCE_STEPS) / _RESOURCE_STEPS


def _own_code(specs: Sequence[ModelSpec]) -> list[str]:
    """Unless installed: this package, each model's, and the imported modules that lie beside a model's."""
    places = {
        name: path.parent if path.stem == "__init__" else path
        for name, module in list(sys.modules.items())
        if "." not in name
        and (file := getattr(module, "__dict__", {}).get("__file__"))
        and file.endswith(".py")
        for path in [Path(file).absolute()]
        if not {"site-packages", "dist-packages"} & set(path.parts)
    }
    tops = {module.partition(".")[0] for module in (__name__, *(spec.factory.__module__ for spec in specs))}
    roots = {places[top].parent for top in tops if top in places} - {Path(sysconfig.get_path("stdlib"))}
    return sorted({str(path) for name, path in places.items() if path.parent in roots and name != "__main__"})


def _reached(address: str) -> str:
    """Ray itself would retry for minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port or parts.netloc != address:
            raise ValueError("it is not HOST:PORT")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise UselecdebError(
            f"Cannot reach Ray at {address!r}: {error}. Start a head with `uselecdeb node`."
        ) from error
    return address


def _check_free(host: str, port: int) -> None:
    try:
        address = ipaddress.ip_address(host)
        if address.is_unspecified:
            raise ValueError("name the one address that the other nodes reach")
        socket.create_server(
            (host, port), family=socket.AF_INET6 if address.version == 6 else socket.AF_INET
        ).close()
    except (OSError, OverflowError, ValueError) as error:
        raise UselecdebError(f"Cannot start a node on {host}, port {port}: {error}.") from error


@contextmanager
def _explaining(ray: Any, address: str) -> Iterator[None]:
    try:
        yield
    except (ray.exceptions.RayError, ConnectionError) as error:
        raise UselecdebError(
            f"Cannot use Ray at {address}: {error.__cause__ or error}\n"
            "Every node needs the head's token, and a run must start on one of the nodes."
        ) from error
    except (RuntimeError, ValueError) as error:  # as for another version of Python, or too much code to send
        raise UselecdebError(f"Cannot use Ray at {address}: {error}") from error
