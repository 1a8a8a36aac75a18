"""A job process's entry point. It lowers its own priority before it imports anything large."""

import contextlib
import gc
import os
import resource
import signal
import sys
import threading
from multiprocessing.connection import Connection
from pathlib import Path


def main(channel: Connection) -> None:
    for each in (signal.SIGINT, signal.SIGTERM):  # The server decides when its jobs stop.
        signal.signal(each, signal.SIG_IGN)
    os.nice(19)
    with contextlib.suppress(OSError):  # On Linux, be the first to go when memory runs out.
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_end_with_server, daemon=True).start()

    gc.disable()  # Collections are a third of the imports' time, and find next to nothing.
    from espalier.contract.settings import Settings
    from espalier.jobs.orders import carry_out_orders
    from espalier.tables.cells.without_pandas import start_arrow
    from espalier.telemetry.logs import start_logging

    start_arrow()
    gc.freeze()
    gc.enable()
    start_logging()
    settings = Settings()
    if settings.max_job_bytes and sys.platform == "linux":  # macOS may refuse such a limit.
        resource.setrlimit(resource.RLIMIT_DATA, (settings.max_job_bytes, settings.max_job_bytes))
    carry_out_orders(channel, settings)


def _end_with_server() -> None:
    os.read(sys.stdin.fileno(), 1)  # The server writes nothing, so this waits for its end.
    os._exit(1)


if __name__ == "__main__":
    main(Connection(int(sys.argv[1])))
