"""Putting load on a server with wrk."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import httpx

from tests.server import client

SERVER_CORE, CLIENT_CORE = ("taskset", "-c", "0"), ("taskset", "-c", "1")


class Result(NamedTuple):
    requests: int
    seconds: float
    p99: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


class Load(NamedTuple):
    """The bodies take turns, so that no server scores the same rows twice running."""

    url: str
    bodies: Sequence[bytes]
    headers: Mapping[str, str] = {"Content-Type": "application/json"}

    def first_answer(self) -> httpx.Response:
        with client("") as http:
            response = http.post(self.url, content=self.bodies[0], headers=self.headers)
        return response.raise_for_status()

    def run(self, seconds: int, connections: int, under: Sequence[str] = CLIENT_CORE) -> Result:
        command = [*under, "wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=30s"]
        command += [f"-H{name}: {value}" for name, value in self.headers.items()]
        command += ["-s", str(Path(__file__).with_name("rotate.lua")), self.url, "--"]
        with tempfile.TemporaryDirectory() as folder:
            for place, body in enumerate(self.bodies):
                Path(folder, str(place)).write_bytes(body)
                command.append(str(place))
            output = subprocess.check_output(command, cwd=folder)
        totals = json.loads(output.splitlines()[-1])
        assert not totals.pop("failures"), output
        return Result(**totals)


def race(loads: Mapping[str, Load], connections: int, rounds: int = 7) -> dict[str, Result]:
    """Each one's best round. They take turns, so a busy spell slows them all."""
    results = [{n: each.run(2, connections) for n, each in loads.items()} for _ in range(rounds)]
    return {name: max((each[name] for each in results), key=lambda r: r.rate) for name in loads}


def resident_megabytes(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) * 1024 / 1e6
