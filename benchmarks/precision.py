"""How far scoring in bf16 moves a model's probabilities and its AUC. Any CPU gives these, if slowly.

python benchmarks/precision.py DIR DATA
"""

import argparse

import numpy as np

import clickwise

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="a saved model")
    parser.add_argument("data", help="a labelled log")
    options = parser.parse_args()
    exact, reduced = (clickwise.load(options.folder, precision=one) for one in ("fp32", "bf16"))
    moved = np.abs(reduced.predict(options.data) - exact.predict(options.data))
    auc = reduced.evaluate(options.data)["auc"] - exact.evaluate(options.data)["auc"]
    print(f"{exact}: scores move {moved.mean():.1e} on average, {moved.max():.1e} at most; AUC {auc:+.1e}")
