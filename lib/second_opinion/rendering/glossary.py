"""Definitions of the field's terms. A page gives each one below the first result that uses it."""

import re

from markupsafe import Markup

from second_opinion.rendering.environment import render_template

# In the order of precedence of `papers.claims.verdicts`.
VERDICTS = {
    "inconsistent": "The paper's own arithmetic rules it out, under every reasonable reading.",
    "quoted": "It is another study's figure.",
    "stand-in data": "We could not get the paper's data, or had to guess it. Our figure cannot refute the claim.",
    "reproduced": "The claim lies inside our 95% interval, or we did better.",
    "not reached": "The claim lies above our interval. The report lists the departures that could explain it.",
}

# (term, regular expression that detects it, definition)
_TERMS = (
    ("95% interval", r"95% interval|% \(\d+\.\d to", "the range of true values that a test of this size leaves open"),
    ("Held out", r"held.out", "kept from the model until it is scored"),
    ("Balanced accuracy", r"balanced accuracy", "the share classified correctly, with each class counting equally"),
    ("Sensitivity", r"sensitivit|recall", "the share of true cases that are found; also called recall"),
    ("Specificity", r"specificit", "the share of non-cases that are correctly cleared"),
    ("Precision", r"precision|PPV", "the share of positive predictions that are correct; also called PPV"),
    ("NPV", r"NPV", "negative predictive value, the share of negative predictions that are correct"),
    ("F-score", r"F-score", "the harmonic mean of precision and sensitivity"),
    ("AUC", r"AUC\b", "area under the ROC curve, the chance that a case outranks a non-case; guessing gives 50%"),
    ("ROC curve", r"ROC\b", "sensitivity against the false positive rate, as the decision threshold moves"),
    ("MCC", r"MCC", "Matthews correlation between predictions and labels; guessing gives 0, and perfection 100%"),
    ("Macro", r"macro\b", "averaged over the classes"),
    ("Confusion matrix", r"confusion matri", "how many samples of each true class were predicted as each class"),
    ("Calibration", r"calibration", "whether a stated chance of 80% comes true 80% of the time"),
    ("Epoch", r"epoch", "one pass through the training data"),
    ("Loss", r"loss\b|cross-entropy", "the error that training lowers, such as cross-entropy"),
    ("Hyperparameter", r"hyperparameter", "a value that training does not learn, such as the learning rate"),
    ("Validation score", r"validation score", "a score on data set aside for tuning, and not on the test set"),
    ("Seed", r"seeds?\b", "a number that fixes every random choice of a run"),
    ("Shortcut baseline", r"shortcut", "a model that is given only something that should say little of the disease"),
    ("Random search", r"random search", "trying hyperparameters at random and keeping the best"),
    ("TPE", r"TPE\b", "the tree-structured Parzen estimator, a standard way to tune a model"),
    ("Radiograph", r"radiographs?\b", "an X-ray image"),
    ("DINOv2", r"DINOv2", "a general-purpose image network, which we use as a modern reference"),
)


class Glossary:
    """Tracks which terms a page has defined."""

    def __init__(self) -> None:
        self._defined_terms: set[str] = set()

    def render_new_terms(self, html: str) -> Markup:
        """Render the definitions of the terms and verdicts that first appear in `html`; empty if there are none."""
        text = re.sub(r"<[^>]*>", " ", html)
        definitions = {verdict: meaning for verdict, meaning in VERDICTS.items() if f">{verdict}</span>" in html}
        for term, pattern, definition in _TERMS:
            if re.search(rf"(?<![a-z])(?:{pattern})", text, re.IGNORECASE):
                definitions[term] = f"{definition}."
        definitions = {term: definition for term, definition in definitions.items() if term not in self._defined_terms}
        self._defined_terms.update(definitions)
        return render_template("glossary.html.j2", definitions=definitions)
