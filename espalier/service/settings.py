"""How the server is set up. Each setting is a flag, and also `ESPALIER_<NAME>`."""

import math
import os
from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

_CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """The cores that this process may run on, capped by a container's CPU quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    quota, period = _CPU_QUOTA.read_text().split() if _CPU_QUOTA.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="ESPALIER_", env_ignore_empty=True)

    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    store: Path = Path("espalier-data")
    workers: int = Field(default=1, ge=1)
    threads: int = Field(default_factory=usable_cores, ge=1)

    def export(self) -> None:
        """Worker processes are spawned afresh, and read their settings from the environment."""
        for name, value in self:
            os.environ[f"ESPALIER_{name.upper()}"] = str(value)
