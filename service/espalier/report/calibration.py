"""The report's table and chart of predictions against outcomes, in bands."""

from espalier.operations.scoring.outputs import Entry
from espalier.report.charts import Chart, Series, chart
from espalier.report.filters import complement
from espalier.report.headings import average_name, total_titles
from espalier_engine.data.schema import Target


def calibration_of(bands: list[Entry], target: Target, followed: int) -> Entry:
    """Prepare the bands for the page. Of two classes, they are then about the one `followed`."""
    if followed == 0:
        bands = _of_the_other_class(bands)
    counts = [_against_expected(each, *total_titles(target)) for each in bands if target.is_rate]
    return {"bands": bands, "counts": counts, "chart": _chart(bands, target)}


def _of_the_other_class(bands: list[Entry]) -> list[Entry]:
    """Turn the calibration of the last of two classes into that of the first."""
    figures = ("predicted", "observed", "interval")
    return [each | {name: complement(each[name]) for name in figures} for each in reversed(bands)]


def _against_expected(band: Entry, count: str, exposure: str) -> Entry:
    """Set a band's claims or events against those that its predictions add up to."""
    predicted = band["predicted"]
    ratio, *ends = (
        each / predicted if predicted and each is not None else None
        for each in (band["observed"], *(band["interval"] or (None, None)))
    )
    found = {"rows": band["rows"], "observed": band[count], "expected": predicted * band[exposure]}
    return found | {"ratio": ratio, "interval": ends}


def _chart(bands: list[Entry], target: Target) -> Chart | None:
    predicted, observed, ranges = (
        [each[n] for each in bands] for n in ("predicted", "observed", "interval")
    )
    ends = [min(predicted), max(predicted)]
    both = Series("Observed", predicted, observed, ranges), Series("Perfect", ends, ends)
    across = f"Predicted {average_name(target)}" if target.is_rate else "Predicted"
    return chart(across, "Observed", *both)
