"""Explain a random forest with eight leaves, and see on held-out rows which tree is most faithful.

Needs scikit-learn, whose copy of the Wisconsin diagnostic breast cancer data (Wolberg, Street and
Mangasarian) it uses.
"""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import treedsl as td

data = load_breast_cancer(as_frame=True)
X_train, X_test, y_train, _ = train_test_split(
    data.data, data.target_names[data.target], test_size=0.3, random_state=0
)
forest = RandomForestClassifier(random_state=0).fit(X_train, y_train)

answers, plain = forest.predict(X_train), td.cart() >> td.order(td.best_first())
trees = {
    "constant": td.fit(plain >> td.stop(td.max_leaves(1)), X_train, answers),
    "plain tree": td.fit(plain >> td.stop(td.max_leaves(8)), X_train, answers),
    "trepan": td.explain(td.trepan(max_leaves=8), forest, X_train),
    "born_again": td.explain(td.born_again(max_leaves=8), forest, X_train),
    "distill": td.explain(td.distill(max_leaves=8), forest, X_train),
}

print(trees["distill"])
print(f"\nAgreement with the forest on {len(X_test)} held-out rows:")
for name, tree in trees.items():
    print(f"  {name:<12}{td.fidelity(tree, forest, X_test):.3f}")
print("Made-up rows do not always help: keep the plain tree if it does as well.")
