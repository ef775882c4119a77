"""Times treedsl beside its peers, and prints Markdown tables.

python examples/benchmarks [SECTION ...]
"""

import importlib.metadata
import platform
import sys

import command_line
import core
import ensembles
import estimators
import explaining
import exports
import functions
import ingredients
import processes
import shapes
import small_trees
import text
import views

SECTIONS = {
    "fit": core.fitting,
    "predict": core.predicting,
    "interfaces": core.interfaces,
    "shapes": shapes.shapes,
    "functions": functions.by_shape,
    "impurity": core.own_impurity,
    "memory": processes.memory,
    "start": processes.start_up,
    "command-line": command_line.fitting,
    "text": text.reading_and_printing,
    "views": views.reading,
    "pruning": ingredients.pruning,
    "criteria": ingredients.criteria,
    "recipes": ingredients.recipes,
    "fidelity": explaining.fidelity,
    "trepan": explaining.trepan,
    "adaboost": ensembles.adaboost,
    "forests": ensembles.forests,
    "boosting": ensembles.boosting,
    "forest-memory": ensembles.forest_memory,
    "optimal": small_trees.optimal,
    "lookahead": small_trees.lookahead,
    "exports": exports.exporting,
    "estimators": estimators.overhead,
    "from-sklearn": estimators.converting,
}

chosen = sys.argv[1:] or list(SECTIONS)
if not set(chosen) <= set(SECTIONS):
    sys.exit(f"The sections are: {' '.join(SECTIONS)}")
packages = ("numpy", "numba", "scikit-learn", "ydf", "lightgbm", "sexpdata")
versions = (f"{name} {importlib.metadata.version(name)}" for name in packages)
print(
    f"Python {platform.python_version()}, {', '.join(versions)}, xgboost {core.xgboost.__version__}"
)
for section in chosen:
    print(f"\n## {section}")
    SECTIONS[section]()
