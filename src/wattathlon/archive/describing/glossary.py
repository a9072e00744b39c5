"""The glossary's reader is in `analysis`, since the report and the LaTeX tables need it too."""

from wattathlon.analysis.glossary import Term as Term
from wattathlon.analysis.glossary import explain as explain
