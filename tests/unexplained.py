"""A fixture that holds every table which a test has an analysis make to the data dictionary's glossary."""

import inspect

import pytest

from wattathlon.analysis.glossary import explain
from wattathlon.analysis.table import Table

IN_NO_ARCHIVE = ("differences",)


def _is_made_by_an_analysis():
    frame = inspect.currentframe()
    while frame := frame.f_back:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("wattathlon.analysis") and module != Table.__module__:
            return True
    return False


@pytest.fixture(scope="module", autouse=True)
def _every_column_is_explained():
    make, lacking = Table.__init__, set()

    def checked(table, *arguments, **named):
        make(table, *arguments, **named)
        if table.name not in IN_NO_ARCHIVE and _is_made_by_an_analysis():
            # Some tests name a table themselves, and then its figure tells its kind.
            kinds = [table.name, table.figure or ""]
            columns = [name for name in table.frame if not any(explain(kind, name) for kind in kinds)]
            lacking.update(f"{table.name.partition('.')[0]}: {name}" for name in columns)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Table, "__init__", checked)
        yield
    assert not lacking, f"Add these columns to analysis/glossary.yaml: {sorted(lacking)}"
