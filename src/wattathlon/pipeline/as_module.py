"""What differs when another workflow uses this one as a Snakemake `module`."""

from collections.abc import Mapping
from typing import Any

from snakemake.exceptions import WorkflowError

from wattathlon.pipeline.request import RAW


def study_files(workflow: Any, config: Mapping[str, Any]) -> list[Any]:
    """Return the config files that may be the study. The other workflow's count only if the module is given a study."""
    if workflow.modifier.is_main_snakefile():
        return list(workflow.overwrite_configfiles)
    if workflow.modifier.path_modifier.replace_prefix(RAW.as_posix()) != RAW.as_posix():
        raise WorkflowError("The module wattathlon writes under results/, and takes no `prefix`. Remove that line.")
    return list(workflow.configfiles) if "platforms" in config else []
