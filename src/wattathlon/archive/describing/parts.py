"""The parts of an archive, as its README and its crate describe them."""

from pathlib import Path

from wattathlon.archive.layout import ATTEMPTS, MANIFEST, REPORT, REQUIREMENTS, STUDY_NC
from wattathlon.pipeline.request import RAW
from wattathlon.pipeline.stages import FIGURES, LATEX, TABLES, TRACES

README, METHODS, DICTIONARY = Path("README.md"), Path("METHODS.md"), Path("data-dictionary.csv")
CITATION, ZENODO = Path("CITATION.cff"), Path(".zenodo.json")
PARTS = {
    README: "What this is, and how to use and check it",
    REPORT: "The report: one page that opens with no network",
    METHODS: "What was run, metered and computed, written from the recordings",
    STUDY_NC: "The dataset: time, work and energy by run, phase and subsystem",
    TABLES: "The dataset laid flat, and the numbers behind each figure",
    FIGURES: "The figures, each named as its table",
    LATEX: "The tables of the report in LaTeX, rounded for a paper",
    TRACES: "Every meter's readings and power, in one NetCDF file for each recording",
    RAW: "The recordings, from which all other results are derived",
    DICTIONARY: "The unit and the meaning of every NetCDF variable and of every table's columns",
    Path(ATTEMPTS): "Which attempts count, and why the others do not",
    Path("config"): "The study file and its platform files",
    Path(REQUIREMENTS): "The versions of the packages that derived the results",
    Path(MANIFEST): "The archive's format version, and the release that wrote it",
    CITATION: "How to cite it",
    ZENODO: "The metadata of a deposit on Zenodo",
}
