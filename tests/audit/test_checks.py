"""Each check detects its planted fault, and reports nothing on clean data. docs/checks.md gives the rates."""

import numpy as np
import pytest

from planted import CLEAN_TABLES, FAULT_SIZES, get_finding_statuses
from second_opinion.audit import checks


@pytest.mark.parametrize("fault", FAULT_SIZES, ids=lambda fault: fault.__name__)
def test_a_check_reports_its_fault_only_if_it_is_planted(fault):
    faulty_results, clean_results = (
        [fault(np.random.default_rng(seed), size) for seed in range(3)] for size in (FAULT_SIZES[fault][-1], 0)
    )
    assert all(result.is_finding and result.remedy for result in faulty_results)
    assert not any(result.is_finding for result in clean_results)


def test_every_check_has_a_planted_fault():
    titles = {fault(np.random.default_rng(0), 0).title for fault in FAULT_SIZES}
    assert titles == {check.title for check in checks.CHECKS}


@pytest.mark.parametrize("kind", CLEAN_TABLES)
def test_irregular_clean_data_has_no_findings(kind):
    assert not get_finding_statuses(kind, seed=0) | get_finding_statuses(kind, seed=1)


@pytest.mark.parametrize(
    ("name", "value"),
    [("z_threshold", np.nan), ("z_threshold", -3), ("min_effect_size", 10), ("large_effect_size", np.nan)],
)
def test_an_invalid_threshold_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        checks.Shift(**{name: value})
