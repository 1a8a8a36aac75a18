"""Timing contestants side by side, and printing the result as Markdown."""

import time
from collections.abc import Callable, Mapping


def race(
    contestants: Mapping[str, Callable[[], object]], rounds: int, calls: int = 1
) -> dict[str, float]:
    """Each one's best seconds a call. They take turns, so a busy spell slows them all."""
    best = dict.fromkeys(contestants, float("inf"))
    for _ in range(rounds):
        for name, work in contestants.items():
            start = time.perf_counter()
            for _ in range(calls):
                work()
            best[name] = min(best[name], (time.perf_counter() - start) / calls)
    return best


def against(seconds: Mapping[str, float], peer: str) -> str:
    if peer not in seconds:
        return ""
    return f"{seconds[peer]:.2f} s ({seconds[peer] / seconds['Espalier']:.1f}×)"


def table(title: str, *headings: str) -> None:
    print(f"\n## {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
