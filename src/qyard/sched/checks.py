"""Checks the attributes whose text only the scheduler understands, before the rules store them."""

from qyard.model.resources import Catalog
from qyard.sched.policy import levels
from qyard.sched.policy.formula import Formula
from qyard.sched.policy.order import JOB_TERMS


def check(name: str, text: str, catalog: Catalog) -> None:
    """Raises ValueError with the cause. Any other attribute passes."""
    match name:
        case "job_sort_formula":
            for term in Formula(text).names:
                if term not in JOB_TERMS and not (term in catalog and catalog[term].numeric):
                    raise ValueError(f"{term} is neither a numeric resource nor one of {', '.join(JOB_TERMS)}")
        case "preempt_prio":
            levels.parse_prio(text)
        case "preempt_order":
            levels.parse_order(text)
        case "preempt_targets":
            levels.parse_targets(text, catalog)
