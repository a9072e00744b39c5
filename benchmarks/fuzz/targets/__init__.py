"""One target for each parser."""

from benchmarks.fuzz.targets import logs, meters, replies, studies

TARGETS = logs.TARGETS | meters.TARGETS | replies.TARGETS | studies.TARGETS
