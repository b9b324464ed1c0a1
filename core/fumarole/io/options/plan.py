"""Options for reading a scenario's plan."""

from typing import Annotated, Literal

from fumarole.io.options.base import OptionText
from fumarole.io.options.operations import OperationsOptions


class PlanOptions(OperationsOptions):
    """Settings for reading a plan: a scenario's table of future injection or production.

    It is read like a table of past operations, so all of those options apply too.
    """

    amounts: Annotated[
        Literal["totals", "changes"] | None,
        OptionText(
            "The plan gives",
            "Totals, whatever their sign, or changes from business as usual.",
            choices={"Totals": "totals", "Changes from business as usual": "changes"},
        ),
    ] = None
