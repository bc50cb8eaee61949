"""Delivery plans, what they allow a board to do, and the server that plays them."""

from rig.server.exchange import Exchange
from rig.server.faults import Fault, parse_fault, parse_time, random_fault
from rig.server.networks import format_rate, parse_rate
from rig.server.outcomes import Outcomes, Policy, allowed_outcomes
from rig.server.plan import Plan, make_plan
from rig.server.request import Request, RequestMistake

__all__ = [
    "Exchange",
    "Fault",
    "Outcomes",
    "Plan",
    "Policy",
    "Request",
    "RequestMistake",
    "allowed_outcomes",
    "format_rate",
    "make_plan",
    "parse_fault",
    "parse_rate",
    "parse_time",
    "random_fault",
]
