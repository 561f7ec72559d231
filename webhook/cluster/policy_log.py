"""A policy's warnings in the log, whether it comes from a file or from a ConfigMap."""

from webhook import logs
from webhook.policy.document import Problem


def log_warning(problem: Problem) -> None:
    about = {"rule": problem.rule} if problem.rule else {}
    logs.log(
        "warning", "policy warning", line=problem.line, **about, cause=problem.cause, fix=problem.suggestion
    )
