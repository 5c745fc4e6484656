"""Run `own_data` in the command's process. It makes the notebook's calls without the seconds that a kernel costs."""

import sys

from second_opinion.cli.plan import Plan
from second_opinion.errors import UserError
from second_opinion.storage.outputs import OWN_DATA


def run_own_data(plan: Plan) -> int:
    """Audit the study, write its files, print the findings, and return the exit code."""
    from second_opinion.own.data_audit import audit_data  # slow, and not needed to reject a bad option

    (parameters,) = plan.notebooks.values()
    try:
        audit = audit_data(**parameters, profile=plan.profile, config=plan.config)
        page_path = audit.save(plan.output_directory)
    except UserError as error:
        print(f"{OWN_DATA} failed: {error}", file=sys.stderr)
        return 1
    print(f"{audit!r}\n\n{page_path}")
    return plan.get_exit_code([finding["status"] for finding in audit.findings])
