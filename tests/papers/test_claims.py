"""The transcribed claims, their arithmetic audit, and the verdict rule."""

import re

import pytest

from second_opinion import paths
from second_opinion.papers.claims import arithmetic
from second_opinion.papers.claims.arithmetic import AMBIGUOUS, CONSISTENT, INCONSISTENT
from second_opinion.papers.claims.consistency import audit_claims
from second_opinion.papers.claims.loading import load_claims, select_claims
from second_opinion.papers.claims.verdicts import decide_verdict, judge_all_claims
from second_opinion.papers.registry import PAPERS
from second_opinion.stats.metrics import Estimate
from support import SHARED_DIRECTORY


def get_finding(paper, question, claims=None):
    findings = audit_claims(paper, load_claims(paper) if claims is None else claims)
    return next(finding for finding in findings if question in finding.question)


@pytest.mark.parametrize(("paper", "count"), [("egso_hdlm", 60), ("edlfm_si", 50), ("qsgoa_dl", 18)])
def test_the_transcribed_tables_follow_from_the_papers_counts(paper, count):
    claims = load_claims(paper)
    values = arithmetic.recompute_scores(claims)
    rows = claims.loc[values.index].query("exhibit in ('table-1', 'table-2', 'table-3')")
    rows = rows[rows["exhibit"] != {"egso_hdlm": "table-3", "qsgoa_dl": "table-2"}.get(paper)]
    assert len(rows) == count
    assert (rows["claimed"] - values[rows.index]).abs().max() < 0.51e-4


@pytest.mark.real_data
@pytest.mark.parametrize("paper", PAPERS)
def test_claims_and_the_papers_text_hold_the_same_figures(paper):
    text = (SHARED_DIRECTORY / "papers" / f"{paper}.txt").read_text().replace("0,99", "0.99").replace("1,2", "12")
    transcribed = set(load_claims(paper)["printed"])
    assert transcribed <= set(re.findall(r"\d+(?:\.\d+)?", text))
    results = text[re.search(r"Results (and|&) [Dd]iscussion\n|4\. Performance Validation", text).start() :]
    assert (
        set(re.findall(r"\b(?:[789]\d\.\d\d?|0\.\d{4})\b(?!\.\d)", results.partition("References")[0])) <= transcribed
    )


@pytest.mark.parametrize(
    ("paper", "question", "status", "evidence"),
    [
        ("egso_hdlm", "Can Table 1 come from", CONSISTENT, "1,491 + 1,509"),
        ("egso_hdlm", "Can Table 2 come from", CONSISTENT, "1,002 + 998"),
        ("edlfm_si", "counts of Figure 4", AMBIGUOUS, "whole dataset has 2,482"),
        ("edlfm_si", "xDNN in Table 2", INCONSISTENT, "accuracy 0.9738 and precision 0.0916"),
        ("edlfm_si", "VGG-16 in Table 2", AMBIGUOUS, "the F-score is a weighted average"),
        ("edlfm_si", "own row in Table 2", AMBIGUOUS, "precision from run 9 or run 10; sensitivity from run 5"),
        ("edlfm_si", "own row in Table 4", CONSISTENT, "run 5"),
        ("edlfm_si", "Figure 13 repeat", INCONSISTENT, "0.9060"),
        ("aco_alo_svm", "five scores", AMBIGUOUS, "macro averages over the two classes"),
        ("aco_alo_svm", "Song", AMBIGUOUS, "4 classes"),
        ("shmdnn", "one accuracy", AMBIGUOUS, "99.09%"),
        ("shmdnn", "own row in Table 8", AMBIGUOUS, "too few errors"),
        ("qsgoa_dl", "counts of Figure 3", AMBIGUOUS, "3,224 + 3,224"),
        ("qsgoa_dl", "a fifth of those images, or 1,290", CONSISTENT, "probably share a dataset"),
    ],
)
def test_known_findings(paper, question, status, evidence):
    finding = get_finding(paper, question)
    assert finding.status == status
    assert evidence in finding.answer


@pytest.mark.parametrize(
    ("row", "question"),
    [("70/30", "its counts"), ("70/30", "hold together"), ("70/30", "its table"), ("Average", "mean of")],
)
def test_an_injected_misprint_is_found(row, question):
    claims = load_claims("qsgoa_dl")
    claims.loc[select_claims(claims, "table-1", subject=row, metric="accuracy").index, "claimed"] -= 0.002
    assert get_finding("qsgoa_dl", question, claims).status == INCONSISTENT


def test_only_counts_of_the_whole_dataset_are_marked_so():
    marked = [
        (paper, finding.question)
        for paper in PAPERS
        for finding in audit_claims(paper, load_claims(paper))
        if finding.whole_dataset
    ]
    assert [paper for paper, _ in marked] == ["edlfm_si", "edlfm_si", "qsgoa_dl"]
    assert all("counts" in question for _, question in marked)


def test_each_inconsistent_claim_gets_its_own_rows_reason():
    claims = load_claims("edlfm_si")
    judged = judge_all_claims(claims.assign(model=""), audit_claims("edlfm_si", claims), [], "", "")
    inconsistent = judged[judged["verdict"] == INCONSISTENT]
    assert inconsistent.groupby("subject")["metric"].agg(set).to_dict() == {
        "xDNN": {"precision", "accuracy"},
        "Run 8": {"accuracy", "f1"},
        "EDLFM-SI": {"f1"},
    }
    for claim in inconsistent.itertuples():
        quoted = {printed for printed in inconsistent["printed"] if printed in claim.reason}
        assert quoted == set(inconsistent["printed"][inconsistent["subject"] == claim.subject])


def audit_sixth_paper(tmp_path, monkeypatch, **rows):
    lines = ["exhibit,subject,experiment,model,run,split,metric,printed,unit,out_of"]
    for subject, figures in rows.items():
        for metric, printed, out_of in re.findall(r"(\S+)=([\d.]+)/?(\d*)", figures):
            lines.append(
                f"table-1,{subject},,{subject},,test,{metric},{printed},{'count' if out_of else 'percent'},{out_of}"
            )
    (tmp_path / "sixth.csv").write_text("\n".join(lines))
    monkeypatch.setattr(paths, "CLAIMS", tmp_path)
    return audit_claims("sixth", load_claims("sixth"))


@pytest.mark.parametrize(
    ("figures", "statuses"),
    [
        ("accuracy=99.082 sensitivity=98.650 specificity=98.412", {AMBIGUOUS}),
        ("accuracy=75.1 precision=80.1 sensitivity=70.1 f1=90.1", {INCONSISTENT}),
        ("accuracy=85.0 f1=84.96 sensitivity=45/50 specificity=40/50", {AMBIGUOUS, CONSISTENT}),
        ("accuracy=98.5 sensitivity=98.65 specificity=98.41 auc=99", {CONSISTENT}),
        ("accuracy=90.18 sensitivity=87.38 specificity=87.38", {AMBIGUOUS}),
        ("accuracy=85.0 mcc=70.4 sensitivity=45/50 specificity=40/50", {CONSISTENT}),
        ("accuracy=87.5 sensitivity=45/50 specificity=40/50", {INCONSISTENT}),
        ("precision[Normal]=80.1 sensitivity[Normal]=70.2 f1[Normal]=79.9", {INCONSISTENT}),
        ("accuracy=98.5", set()),
        ("auc=98.5", set()),
    ],
)
def test_a_sixth_paper_is_checked_from_its_claims_alone(tmp_path, monkeypatch, figures, statuses):
    assert {finding.status for finding in audit_sixth_paper(tmp_path, monkeypatch, ours=figures)} == statuses


def test_a_row_that_was_not_checked_is_not_counted_as_consistent(tmp_path, monkeypatch):
    (finding,) = audit_sixth_paper(
        tmp_path, monkeypatch, a="accuracy=90 sensitivity=95 specificity=85", b="accuracy=91"
    )
    assert finding.answer == "Yes, one row. 1 more could not be checked."


def test_the_verdict_rule():
    measured = Estimate(0.9, 0.88, 0.92, 100)
    assert [decide_verdict(claimed, measured)[0] for claimed in (0.5, 0.9, 0.92, 0.921)] == ["reproduced"] * 3 + [
        "not reached"
    ]
    assert [decide_verdict(claimed, measured, lower_is_better=True)[0] for claimed in (0.87, 0.95)] == [
        "not reached",
        "reproduced",
    ]
    assert "frozen backbone" in decide_verdict(0.99, measured, departures="a frozen backbone")[1]
    assert {decide_verdict(claimed, measured, stand_in="lost")[0] for claimed in (0.5, 0.99)} == {"stand-in data"}
    assert decide_verdict(0.99, None)[0] == "quoted"
    assert decide_verdict(0.9, measured, impossible="cannot be", stand_in="lost") == ("inconsistent", "cannot be")
