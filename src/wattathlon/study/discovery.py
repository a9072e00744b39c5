"""What the study file puts into NetCDF files, as attributes of the Attribute Convention for Data Discovery."""

from collections.abc import Collection

from wattathlon.study.datasets import Credit
from wattathlon.study.plan import Plan
from wattathlon.study.publication import doi_url

NOT_STATED = "not stated"


def credits_for(plan: Plan, platforms: Collection[str]) -> list[Credit]:
    """Return the credits that the data of these platforms owes."""
    cut = [
        one.model_copy(update={"platforms": [name for name in one.platforms if name in platforms]})
        for one in plan.credits()
    ]
    return [one for one in cut if one.platforms]


def credit_line(credit: Credit) -> str:
    return ", ".join(filter(None, [credit.title, credit.credit, credit.url]))


def study_attributes(plan: Plan, platforms: Collection[str]) -> dict[str, str]:
    """`platforms` are those that have rows."""
    study, credits = plan.study, credits_for(plan, platforms)
    imported = [f"rows of {', '.join(one.platforms)}: {one.licence or NOT_STATED}" for one in credits]
    licences = [study.licence or NOT_STATED, *imported] if imported else [study.licence or ""]
    return _shared(plan, credits) | {
        "title": study.title,
        "summary": study.description,
        "license": "; ".join(licences),
    }


def trace_attributes(plan: Plan, platform: str) -> dict[str, str]:
    """Someone else's recording keeps its own licence, and gets none from the study."""
    credits = credits_for(plan, [platform])
    licences = [one.licence for one in credits] if credits else [plan.study.licence]
    return _shared(plan, credits) | {"license": "; ".join(dict.fromkeys(filter(None, licences)))}


def _shared(plan: Plan, credits: list[Credit]) -> dict[str, str]:
    study = plan.study
    institutions = dict.fromkeys(filter(None, (one.organisation or one.affiliation for one in study.authors)))
    return {
        "project": study.title,
        "keywords": ", ".join(study.all_keywords),
        "creator_name": "; ".join(one.full_name for one in study.authors),
        "creator_url": " ".join(filter(None, (one.orcid_url for one in study.authors))),
        "institution": "; ".join(institutions),
        "acknowledgement": "; ".join(map(credit_line, credits)),
        "product_version": study.version or "",
        "date_issued": study.date or "",
        "metadata_link": doi_url(study.doi) if study.doi else "",
        "references": study.paper_url or "",
    }
