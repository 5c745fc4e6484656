"""A generated table of 200 single tests, a quarter of them with one figure changed, in CPU seconds.

`seconds` is for the verdicts alone, which is all that mlscorecheck gives, once one row has triggered every import. Ours
includes reading the file, and trying the other readings of a row that does not fit. `total_seconds` adds the imports,
and for us every row's reason.
"""

import csv
import gc
import random
import time
from pathlib import Path
from typing import Any

CASES = {"hundreds": (50, 500), "thousands": (500, 5_000)}  # the range of each class's size
NAMES = {"accuracy": "acc", "sensitivity": "sens", "specificity": "spec", "precision": "ppv", "f1": "f1p"}


def get_peers(case: str) -> dict[str, str]:
    return {"mlscorecheck": "ours"}


def make_score_rows(case: str) -> list[dict[str, str]]:
    rng, rows = random.Random(0), []
    for row_index in range(200):
        p, n = rng.randint(*CASES[case]), rng.randint(*CASES[case])
        tp, tn = round(p * rng.uniform(0.7, 0.98)), round(n * rng.uniform(0.7, 0.98))
        scores = [(tp + tn) / (p + n), tp / p, tn / n, tp / (tp + n - tn), 2 * tp / (tp + p + n - tn)]
        if row_index % 4 == 0:
            scores[rng.randrange(5)] -= rng.uniform(0.001, 0.02)
        printed = {name: f"{score:.4f}" for name, score in zip(NAMES, scores, strict=True)}
        rows.append(printed | {"positives": str(p), "negatives": str(n), "folds": "1"})
    return rows


def measure_ours(case: str, scratch_directory: str) -> dict[str, Any]:
    path, warmup_path, rows = (
        Path(scratch_directory, "scores.csv"),
        Path(scratch_directory, "one.csv"),
        make_score_rows(case),
    )
    for target, target_rows in ((path, rows), (warmup_path, rows[:1])):
        with target.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in target_rows)])
    import_start_time = time.process_time()
    from second_opinion import audit_scores

    audit_scores(warmup_path)
    gc.collect()  # of what the imports left
    start_time = time.process_time()
    audit = audit_scores(path)
    seconds = time.process_time() - start_time
    repr(audit)
    end_time = time.process_time()
    return {
        "seconds": round(seconds, 3),
        "with_reasons": round(end_time - start_time, 3),
        "total_seconds": round(end_time - import_start_time, 3),
        "impossible": sum(row.verdict == "impossible" for row in audit),
    }


def measure_mlscorecheck(case: str, scratch_directory: str) -> dict[str, Any]:
    rows, import_start_time = make_score_rows(case), time.process_time()
    import logging

    from mlscorecheck.check.binary import check_1_testset_no_kfold

    logging.disable(logging.INFO)

    def is_impossible(row: dict[str, str]) -> bool:
        sizes = {"p": int(row["positives"]), "n": int(row["negatives"])}
        scores = {peer_name: float(row[name]) for name, peer_name in NAMES.items()}
        return bool(check_1_testset_no_kfold(sizes, scores, 1e-4)["inconsistency"])

    is_impossible(rows[0])
    gc.collect()  # of what the imports left
    start_time = time.process_time()
    impossible = sum(map(is_impossible, rows))
    end_time = time.process_time()
    return {
        "seconds": round(end_time - start_time, 3),
        "total_seconds": round(end_time - import_start_time, 3),
        "impossible": impossible,
    }
