"""Duplicate samples within and across the registered datasets."""

import io
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from second_opinion.audit.copies import SIDE, find_copies
from second_opinion.audit.equal_rows import find_equal_rows
from second_opinion.datasets import BUILTIN_DATASETS, Cohort, Samples, get_dataset_spec
from second_opinion.errors import UserError
from second_opinion.evaluation import Study
from second_opinion.runtime import parallel
from second_opinion.storage import cache
from second_opinion.storage.keys import hash_arrays, make_key
from second_opinion.storage.records import Outcome


def _group_by_modality(datasets: Iterable[str]) -> dict[str, list[str]]:
    names_by_modality: dict[str, list[str]] = {}
    for name in datasets:
        names_by_modality.setdefault(get_dataset_spec(name).modality, []).append(name)
    return names_by_modality


# The built-in image datasets of a modality share one search, so that every report gives the same counts.
MODALITIES = _group_by_modality(name for name in BUILTIN_DATASETS if not get_dataset_spec(name).is_table)


def find_duplicates(**cohorts: Samples) -> Outcome:
    """Find the image copies within and across cohorts, given by dataset name. See `_describe_pairs` for the result."""
    images = [image for samples in cohorts.values() for image in samples.X]

    def search(missing: list[bytes]) -> Iterator[bytes]:
        yield find_copies(images, jobs=parallel.get_worker_count() or 1).to_parquet()

    # Several notebooks run the same search, and under --recompute they cannot share a record, so it is cached too.
    cache_key = hash_arrays(*(samples.X for samples in cohorts.values())).encode()
    (stored,) = cache.load_or_compute("copies", make_key(function=find_copies), [cache_key], search)
    return _describe_pairs(cohorts, pd.read_parquet(io.BytesIO(stored)))


def find_duplicate_rows(**cohorts: Samples) -> Outcome:
    """Find the copied rows within and across cohorts with the same columns. See `_describe_pairs` for the result."""
    positions = find_equal_rows(pd.DataFrame(np.concatenate([samples.X for samples in cohorts.values()]))).pairs
    return _describe_pairs(cohorts, pd.DataFrame(positions, columns=["i", "j"]).assign(similarity=1.0, exact=True))


def _describe_pairs(cohorts: dict[str, Samples], pairs: pd.DataFrame) -> Outcome:
    """Replace the positions `i` and `j` in the concatenated cohorts with the samples' identities.

    The table `pairs` has `dataset`, `sample`, `label` and `group`, the same four with the prefix `other_`,
    `similarity`, and `exact`, which is whether the two samples are equal.
    """
    index = pd.concat([samples.index.assign(dataset=name) for name, samples in cohorts.items()], ignore_index=True)
    columns = ["dataset", "sample", "label", "group"]
    first, second = (index.loc[pairs[side], columns].reset_index(drop=True) for side in "ij")
    return Outcome({"pairs": pd.concat([first, second.add_prefix("other_"), pairs[["similarity", "exact"]]], axis=1)})


def _plan_searches(datasets: Iterable[str]) -> dict[str, list[str]]:
    """Map the step name of each search that covers `datasets` to the datasets that it searches."""
    searches = {}
    for modality, names in _group_by_modality(dict.fromkeys(datasets)).items():
        if set(names) <= set(MODALITIES.get(modality, ())):
            searches[f"duplicates/{modality}"] = MODALITIES[modality]
        else:
            searches[f"duplicates/{'-and-'.join(sorted(names))}"] = sorted(names)
    return searches


def list_step_names(*datasets: str) -> list[str]:
    """List the steps whose records hold the result of `find_duplicate_pairs`."""
    return list(_plan_searches(datasets))


def find_duplicate_pairs(study: Study, *datasets: str) -> pd.DataFrame:
    """Find the copies within and across datasets of the same modality, in the format of `_describe_pairs`.

    A search of built-in image datasets covers all the built-in datasets of their modality. Tables are compared on
    the columns that they all have.
    """
    tables = []
    for step_name, names in _plan_searches(datasets).items():
        specs = [get_dataset_spec(name) for name in names]
        if specs[0].is_table:
            columns = tuple(column for column in specs[0].columns if all(column in spec.columns for spec in specs))
            if not columns:
                raise UserError(f"Tables must share a column to be searched together; got datasets={names}")
            search, cohorts = find_duplicate_rows, {name: Cohort(name, columns=columns) for name in names}
        else:
            search, cohorts = find_duplicates, {name: Cohort(name, size=SIDE) for name in names}
        tables.append(study.step(step_name, search, **cohorts).tables["pairs"])
    return pd.concat(tables, ignore_index=True)


def group_duplicate_pairs(pairs: pd.DataFrame) -> pd.Series:
    """Return the connected component of each sample that occurs in `sample` or `other_sample`, indexed by sample."""
    codes, samples = pd.factorize(pd.concat([pairs["sample"], pairs["other_sample"]]))
    adjacency = sparse.coo_array((np.ones(len(pairs)), tuple(codes.reshape(2, -1))), (len(samples),) * 2)
    return pd.Series(connected_components(adjacency, directed=False)[1], samples)


def find_linked_samples(pairs: pd.DataFrame, external: str, internal: str) -> set[str]:
    """Return the samples of the dataset `external` that `pairs` connects to the dataset `internal`, transitively."""
    qualified_names = {
        f"{prefix}sample": pairs[f"{prefix}dataset"] + ":" + pairs[f"{prefix}sample"] for prefix in ("", "other_")
    }
    components = group_duplicate_pairs(pd.DataFrame(qualified_names, dtype=str))
    linked_names = components[components.isin(components[components.index.str.startswith(f"{internal}:")])].index
    return {name.partition(":")[2] for name in linked_names if name.startswith(f"{external}:")}
