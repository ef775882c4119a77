"""A reproducible study: does a new criterion beat the built-in ones?

Folds depend on the labels and the seed, never on the learner, so the differences are paired. The
last run is recorded as text and repeated from that. Needs scikit-learn, for its copies of Fisher's
irises, Forina's wines, and Alpaydin and Kaynak's digits.
"""

import math

import numpy as np
from sklearn import datasets

import treedsl as td


@td.impurity
def root_gini(class_weights):
    """The sum over classes of sqrt(p (1 - p)), which for two classes is Kearns and Mansour's."""
    total, spread = class_weights.sum(), 0.0
    for weight in class_weights:
        spread += math.sqrt(weight / total * (1 - weight / total))
    return spread


SEEDS = range(3)
SETS = {"iris": datasets.load_iris, "wine": datasets.load_wine, "digits": datasets.load_digits}
LEARNERS = {
    repr(by): td.cart(by=by) >> td.stop(td.max_depth(6))
    for by in (td.gini(), td.entropy(), root_gini())
}

print(f"{'data':8}{'criterion':13}{'accuracy':>9}{'against gini':>14}{'folds won-lost':>16}")
for name, load in SETS.items():
    X, y = load(return_X_y=True)
    scores = {
        label: np.concatenate([td.cross_validate(learner, X, y, seed=s).scores for s in SEEDS])
        for label, learner in LEARNERS.items()
    }
    for label, own in scores.items():
        lead = own - scores["gini()"]
        tally = f"{(lead > 0).sum()}-{(lead < 0).sum()}"
        print(f"{name:8}{label:13}{own.mean():9.3f}{lead.mean():+14.3f}{tally:>16}")

text = td.dumps(td.record(LEARNERS["root_gini()"], X, y))
print(f"\nRepeated from its text:\n{td.verify(td.loads(text, using=[root_gini]), X, y)}")
