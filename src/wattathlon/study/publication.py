"""The keys of a study file that say whose it is and how it may be used."""

from wattathlon.schema import Section


class Publication(Section):
    pass
