"""What one meter read in each cell of a sheet, and its errors there."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wattathlon.attribution.estimate import K
from wattathlon.attribution.kernel import curve_of, trapezoid
from wattathlon.attribution.sheet import Windows
from wattathlon.attribution.survey import Survey, survey_of
from wattathlon.attribution.thinning import Reader, lead_in, thinned
from wattathlon.attribution.totals import Totals, joined, totals_of
from wattathlon.attribution.uncertainty import ERRORS, Errors, clock_uncertainty_s, errors_of
from wattathlon.dataset.series import Series
from wattathlon.readers.recording import Floats, Recording
from wattathlon.record.meter import Meter


@dataclass(frozen=True)
class Integral:
    """By cell index."""

    joules: Floats
    covered_ns: Floats
    errors: Errors


@dataclass(frozen=True)
class Integrator:
    meter: Meter
    windows: Windows
    clock_ns: int
    """One standard deviation of its clock's offset."""

    @classmethod
    def of(cls, meter: Meter, recording: Recording, windows: Windows) -> "Integrator":
        return cls(meter, windows, round(clock_uncertainty_s(meter, recording) / K * 1e9))

    def whole(self, series: Series, *, compiled: bool) -> Integral:
        survey = self.survey(series) if compiled else survey_of(self.meter, series)
        if survey.used < 2:
            return self._integral(survey, None)
        if compiled:
            return self.of_pieces(survey, [thinned(series, None, survey, self.windows, self.clock_ns)])
        used = series.only_used()
        return self._integral(survey, totals_of(curve_of(self.meter, used), used.reading, survey.timing().step_s))

    def survey(self, series: Series) -> Survey:
        from wattathlon.attribution.compiled import tally

        return survey_of(self.meter, series, tally)

    def piece(self, survey: Survey, read: Reader, before: range, span: range) -> Totals | None:
        """`survey` is that of the whole meter, and `before` holds all its samples that precede `span`."""
        if survey.used < 2 or not (series := read(span)).is_used().any():
            return None
        return thinned(series, lead_in(read, before, survey), survey, self.windows, self.clock_ns)

    def of_pieces(self, survey: Survey, pieces: Sequence[Totals | None]) -> Integral:
        filled = [piece for piece in pieces if piece]
        return self._integral(survey, joined(filled) if filled else None)

    def _integral(self, survey: Survey, totals: Totals | None) -> Integral:
        windows = self.windows
        if totals is None:
            nothing = np.zeros(windows.cell_count)
            return Integral(nothing, nothing, dict.fromkeys(ERRORS, nothing))
        return Integral(*windows.integrate(totals, trapezoid), errors_of(survey, totals, windows, self.clock_ns))
