"""The report: one page that holds its own pictures and needs no network."""

from pathlib import Path

import jinja2

import wattathlon
from wattathlon.analysis.table import Table
from wattathlon.files import replacing
from wattathlon.report import caveats, wording
from wattathlon.report.answers import TRUST, WINNERS, answers_of
from wattathlon.report.answers.evidence import Evidence
from wattathlon.report.excerpt import title_of
from wattathlon.report.platforms import platforms_of
from wattathlon.report.questions import is_exhibit, sections_of
from wattathlon.report.run_table import run_table
from wattathlon.report.verdicts import summed_up
from wattathlon.study.plan import Plan


def write_report(plan: Plan, tables: list[Table], figures: Path, path: Path) -> None:
    evidence = Evidence(tables)
    runs, answers = evidence.runs, answers_of(evidence)
    cited = list(dict.fromkeys(answer.table for found in answers.values() for answer in found))
    idle = set(runs.benchmark[runs.workload == "idle"])
    working = list(dict.fromkeys(job.benchmark for job in plan.jobs if job.benchmark not in idle))
    sections = sections_of(tables, figures, cited, working)
    asked = {run.id for job in plan.jobs if job.platform not in plan.unlisted for run in job.runs}
    page = _template().render(
        study=plan.study,
        version=wattathlon.__version__,
        statuses=runs.status.value_counts().to_dict(),
        pending=len(asked - {*runs.run_id, *evidence.frame("runs").recording.str.removeprefix("log-")}),
        answers=answers,
        trust=TRUST,
        winners=WINNERS,
        platforms=platforms_of(plan, runs, evidence.frame("environments")),
        sections=sections,
        shown={exhibit.table.name for section in sections for exhibit in section.exhibits},
        runs=run_table(runs),
        problems=caveats.problems(runs),
        warnings=caveats.warnings_by_platform(evidence.frame("warnings")),
        listings=[table for table in tables if not is_exhibit(table)],
        verdicts=summed_up(evidence.frame("verdicts"), evidence.frame("findings")),
        disagreements=evidence.of_kind("meter_pair"),
        not_made=caveats.not_made(evidence.frame("recipes")),
        credits=plan.credits(),
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8")


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wattathlon.report", "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"counted": wording.count, "listed": wording.listed, "titled": title_of}
    return environment.get_template("report.html.jinja")
