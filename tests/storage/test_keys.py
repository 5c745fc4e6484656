"""No edit to a user's code is answered with the result from before it, and no message is part of a key."""

import ast
import importlib
import json
import re
import subprocess
import sys

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from second_opinion import paths
from second_opinion.audit import occlusion
from second_opinion.datasets import Cohort
from second_opinion.evaluation import Published, Study
from second_opinion.evaluation.recorder import COMPUTED, STORED
from second_opinion.features import backbones
from second_opinion.models import DNN, ELM, elm
from second_opinion.storage.keys import make_key, recipes, source

COHORT = Cohort("mexico", columns=("age", "pneumonia", "obesity"))
PRELUDE = """
import dataclasses, enum, functools, operator, os, types
import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import FunctionTransformer, StandardScaler
def learned(k): return StandardScaler().fit([[k], [k]])
"""
STEP = """
class Step(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None): return self
    def transform(self, X): return X[:, [int(choose())]]
step = Step()
"""
# Each defines `choose`, which gives the column that the step keeps: 0 or 1, by what stands at the @.
KEYED = {
    "constant": "K = @\ndef choose(): return K",
    "array attribute": "class A: k = np.array([@])\ndef choose(): return A.k[0]",
    "set attribute": "class A: k = {@}\ndef choose(): return min(A().k)",
    "slice attribute": "class A: k = slice(@, 2)\ndef choose(): return A.k.start",
    "estimator attribute": "class A: k = StandardScaler(with_mean=bool(@))\ndef choose(): return A.k.with_mean",
    "NumPy function": "class A: k = [np.floor, np.ceil][@]\ndef choose(): return A.k(0.5)",
    "NumPy dispatcher": "k = [np.min, np.max][@]\ndef choose(): return k([0, 1])",
    "cached property": "class A:\n @functools.cached_property\n def k(self): return @\ndef choose(): return A().k",
    "property": "class A:\n k = property(lambda self: @)\ndef choose(): return A().k",
    "cached function": "@functools.cache\ndef choose(): return @",
    "two lambdas on a line": "choose = [lambda: 0, lambda: 1][@]",
    "wrapper": "def f(): return 0\n@functools.wraps(f)\ndef choose(): return f() + @",
    "wrapper of a library": "@functools.wraps(np.sum)\ndef choose(): return @",
    "comprehension variable": "k = @\ndef choose(): return k + sum([k for k in [0]])",
    "fitted scaler": "k = learned(@)\ndef choose(): return k.mean_[0]",
    "frozen estimator": "k = FrozenEstimator(learned(@))\ndef choose(): return -k.transform([[0]])[0, 0]",
    "import": "exec('from numpy import %s as g' % ['log', 'sqrt'][@])\ndef choose(): return g(1)",
    "two targets": "A = B = @\ndef choose(): return B",
    "registration": "R = []\nadd = R.append\n@add\ndef f(): return @\ndef choose(): return R[0]()",
    "module attribute": "m = types.ModuleType('m')\nm.K = @\ndef choose(): return m.K",
    "closure": "def make(k): return lambda: k\nchoose = make(@)",
    "default": "def choose(*, k=@): return k",
    "partial": "choose = functools.partial(operator.add, 0, @)",
    "function attribute": "def choose(): return choose.k\nchoose.k = @",
    "dataclass": "@dataclasses.dataclass\nclass A:\n k: int = @\ndef choose(): return A().k",
    "slots": "class A: __slots__ = ['k']\na = A()\na.k = @\ndef choose(): return a.k",
    "base class": "class A: k = @\nclass B(A): pass\ndef choose(): return B.k",
    "tuple or list": "k = [(0, 0), [0, 0]][@]\ndef choose(): return np.eye(2)[k].ndim // 2",
    "tiny difference": "k = 1 + @e-15\ndef choose(): return k > 1",
    "enum": "class A(enum.Enum): k = @\ndef choose(): return A.k.value",
}
UNKEYABLE = {
    "open file": "open(FILE, 'w').write('@')\ndef choose(): return open(FILE).read()",
    "file through NumPy": "np.savetxt(FILE, [@])\ng = np.loadtxt\nF = [FILE[:-2]]\ndef choose(): return g(F[0] + 'xt')",
    "environment": "os.environ['CHOICE'] = '@'\ndef choose(): return os.environ['CHOICE']",
    "generator": "g = (k for k in [@] * 99)\ndef choose(): return next(g)",
}


def make_step_from_cell(text, value, **variables):
    variables["__name__"] = "__main__"
    exec(PRELUDE + re.sub(r"@(?![a-df-z])", str(value), text) + STEP, variables)
    return variables["step"]


def run_and_get_origin(step):
    """Where a study's result came from, having checked it against a plain fit."""
    study, model = Study("toy", "demo"), make_pipeline(step, LogisticRegression())
    rows = study.run("people", model, COHORT, Published()).predictions(split="all")
    samples, train = study.load_samples(COHORT), (rows["split"] == "train").to_numpy()
    truth = model.fit(samples.X[train], samples.y[train]).predict_proba(samples.X)
    assert rows.filter(like="score_").to_numpy() == pytest.approx(truth, abs=1e-5)
    return study.steps["people/published.toy"].origin


@pytest.mark.parametrize("case", KEYED)
def test_an_edit_is_keyed(case):
    assert [run_and_get_origin(make_step_from_cell(KEYED[case], value)) for value in (0, 1, 0)] == [
        COMPUTED,
        COMPUTED,
        STORED,
    ]


@pytest.mark.parametrize("case", UNKEYABLE)
def test_what_cannot_be_keyed_is_computed_every_time(case, tmp_path, monkeypatch):
    monkeypatch.setenv("CHOICE", "")
    origins = [
        run_and_get_origin(make_step_from_cell(UNKEYABLE[case], value, FILE=str(tmp_path / "k.txt")))
        for value in (0, 1, 1)
    ]
    assert origins == [COMPUTED] * 3
    assert "no key can cover it" in (tmp_path / "progress.txt").read_text()


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_to_a_live_notebook_never_give_a_stale_result(seed):
    """Three cells each decide a bit of the result, and are run again in one kernel with random edits."""
    rng, kernel = np.random.default_rng(seed), {"__name__": "__main__", "parts": {}}
    exec(PRELUDE + "def choose(): return sum(int(part()) << i for i, part in parts.items()) % 3" + STEP, kernel)
    for _ in range(15):
        cell = dict(kernel)
        exec(re.sub(r"@(?![a-df-z])", str(rng.integers(2)), KEYED[rng.choice(list(KEYED))]), cell)
        kernel["parts"][int(rng.integers(3))] = cell["choose"]
        run_and_get_origin(kernel["step"])


def test_a_users_file_is_keyed_as_it_is_loaded(tmp_path, monkeypatch):
    (tmp_path / "own_code.py").write_text("K = 0\ndef choose(): return K\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "own_code", raising=False)
    module = importlib.import_module("own_code")
    uses = ("from own_code import choose", "import own_code\ndef choose(): return own_code.K")
    for text in (*uses, "def choose():\n import own_code\n return own_code.choose()"):
        for module.K in (0, 1):
            assert run_and_get_origin(make_step_from_cell(text, "")) == COMPUTED


def test_a_key_is_the_same_in_another_kernel_and_after_comments_docstrings_and_annotations():
    first_source = "def choose(k=0): return k in {'a', 'b', 'c'}"
    second_source = "# A comment.\n\ndef choose(k: int = 0):\n 'Words.'\n return k in {'a', 'b', 'c'}"
    code = f"{PRELUDE}{second_source}{STEP}\nfrom second_opinion.storage import keys\nprint(keys.make_key(step=step))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == make_key(step=make_step_from_cell(first_source, "")) != "None"


@pytest.mark.parametrize(
    ("owner", "name", "value", "subject"),
    [
        (elm, "solve_ridge", lambda H, targets, C: H.T @ targets, ELM()),
        (elm, "compute_sample_weight", np.ones_like, ELM()),
        (elm._BaseELM, "fit", lambda self, X, y: self, ELM()),
        (DNN, "solver", "adam", DNN()),
        (occlusion, "make_edge_mask", np.eye, occlusion.run_occlusion),
        (backbones, "STAGE_CHANNELS", {"mobilenetv2": (1, 2)}, backbones.Backbone()),
    ],
)
def test_the_package_changed_from_a_notebook_is_keyed(monkeypatch, owner, name, value, subject):
    before = make_key(subject=subject)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value, raising=False)
        assert make_key(subject=subject) != before
    assert make_key(subject=subject) == before is not None


@pytest.mark.parametrize(
    ("old", "new", "changes_key"),
    [
        ("log as g", "sqrt as g", True),
        ("A = B = 2", "A = B = 3", True),
        ("return 5", "return 6", True),
        ("x < 0", "x < 1", True),
        ("ValueError", "KeyError", True),
        ("x + 1", "x + 2", False),
        ("Doubles.", "Other words.", False),
        ("x: float", "x: int", False),
        ("{x} is negative", "{x!r} is below {A}", False),
        ("working", "busy", False),
        ("x.info(1)", "x.info(2)", True),
        ("x.say('a')", "x.say('b')", True),
        ("x.bar(1)", "x.bar(2)", True),
        ("x.warn(1)", "x.warn(2)", True),
        ("x.rootMeanError(1)", "x.rootMeanError(2)", True),
    ],
)
def test_the_packages_source_counts_less_its_words(hash_modules, old, new, changes_key):
    text = (
        "from numpy import log as g\nfrom second_opinion.runtime import progress\n"
        "A = B = 2\nR = []\ndef add(f): R.append(f)\n@add\ndef registered(): return 5\n"
        "def plot(x): return x + 1\ndef used(x: float):\n 'Doubles.'\n progress.log_progress('working')\n"
        " x.info(1), x.say('a'), x.bar(1), x.warn(1), x.rootMeanError(1)\n"
        " if x < 0: raise ValueError(f'{x} is negative')\n return g(B * x) + R[0]()\n"
    )
    assert (hash_modules(toy=text) != hash_modules(toy=text.replace(old, new))) == changes_key


@pytest.fixture
def hash_modules(tmp_path, monkeypatch):
    """Return a function that adds modules to the package and hashes what `toy.used` reaches."""

    def compute_hashes(**texts):
        for name, text in texts.items():
            (file := tmp_path / f"{name}.py").write_text(text)
            for files in (source.FILES, source._ALL_FILES):
                monkeypatch.setitem(files, f"second_opinion.{name}", file)
        monkeypatch.setattr(source, "_keyed_modules", set())
        source._parse_bindings.cache_clear()
        roots = {("second_opinion.toy", "used")}
        return recipes._hash_definitions(source.find_reachable(roots), roots)

    return compute_hashes


HELPER = "import numpy as np\nLIMIT = 2\ndef clip(x): return np.minimum(x, LIMIT)\n"


@pytest.mark.parametrize(
    "caller",
    [
        "from second_opinion.moved import clip\ndef used(LIMIT): return clip(LIMIT)",
        "from second_opinion import moved\ndef used(LIMIT): return moved.clip(LIMIT)",
        "from second_opinion.facade import clip\ndef used(LIMIT): return clip(LIMIT)",
        "def used(LIMIT):\n from second_opinion.moved import clip\n return clip(LIMIT)",
    ],
)
def test_moving_a_definition_keeps_the_key_and_editing_it_does_not(hash_modules, caller):
    expected = hash_modules(toy=HELPER + "def used(LIMIT): return clip(LIMIT)")
    facade = "from second_opinion.moved import clip"
    assert hash_modules(toy=caller, moved=HELPER, facade=facade) == expected
    assert hash_modules(toy=caller, moved=HELPER.replace("= 2", "= 3"), facade=facade) != expected


@pytest.mark.parametrize(
    "caller",
    [
        "from .moved import clip\ndef used(x): return clip(x)",
        "from second_opinion.moved import *\ndef used(x): return clip(x)",
        "try: from math import exp as f\nexcept ImportError: from math import log as f\ndef used(x): return f(x)",
        "def used(x):\n if x: from math import exp as f\n else: from math import log as f\n return f(x)",
    ],
)
def test_an_import_whose_target_is_uncertain_cannot_be_keyed(hash_modules, caller):
    with pytest.raises(source.UnkeyableError, match="is relative, imports"):
        hash_modules(toy=caller, moved=HELPER)


def test_definitions_with_one_name_in_two_modules_are_told_apart(hash_modules):
    caller = "from second_opinion import first, second\ndef used(x): return first.clip(x) - second.clip(x)"
    second_source = HELPER.replace("= 2", "= 3")
    assert hash_modules(toy=caller, first=HELPER, second=second_source) != hash_modules(
        toy=caller, first=second_source, second=HELPER
    )


def test_the_package_as_it_is_imported_counts_as_unchanged():
    """No step reaches the packages that only present results. The dataset registry is filled at run time."""
    modules = [module for module in source.FILES if not re.search(r"\.(rendering|report|cli|manuscript)\b", module)]
    for module in modules:
        importlib.import_module(module)
    reachable = source.find_reachable({(module, "*") for module in modules})
    patches = recipes._find_patches({name: bindings for name, bindings in reachable.items() if name[0] in modules})
    assert {name for name, _ in patches} == {"second_opinion.datasets.sources.SOURCES"}


def test_no_reader_or_sentence_is_part_of_a_published_key_for_training():
    records = [file for file in paths.PUBLISHED.rglob("record.json") if file.parents[1].name != "readings"]
    names = {name for file in records for name in json.loads(file.read_bytes())["recipe"]["code"]}
    assert {"Network", "SwarmSearchCV", "Gabor"} <= names and not {"read_image", "read_table"} & names
    modules = [module for module in source.FILES if re.search(r"\.(models|features|optimizers)\.", module)]
    assert len(modules) > 30
    failure_texts = {
        "Evaluation %d failed: %s",
        "the value is NaN",
    }  # an optimizer stores or logs them, and raises neither
    for (module, name), bindings in source.find_reachable({(module, "*") for module in modules}).items():
        strings = [text for binding in bindings for text in re.findall(r"'(?:[^'\\]|\\.)*'", binding.text)]
        sentences = {text for text in map(ast.literal_eval, strings) if len(text.split()) > 3} - failure_texts
        assert not (module in modules and name in names and sentences), (module, name)
