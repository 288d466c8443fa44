"""Logistic regression beside its neighbours, and Newton's method beside gradient descent."""

import numpy as np
from scipy.special import expit
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Perceptron
from sklearn.model_selection import StratifiedShuffleSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import oddsfit

X, y = load_breast_cancer(return_X_y=True)


def error(model, X, y) -> float:
    return float(np.mean((model.predict(X) > 0.5) != y))


print("Error rate after 10, 40 and 400 rows")
for name, model in {
    "logistic": oddsfit.LogisticRegression(),
    "linear probability": LinearRegression(),
    "LDA": LinearDiscriminantAnalysis(),
    "naive Bayes": GaussianNB(),
    "linear SVM": SVC(kernel="linear"),
    "perceptron": Perceptron(random_state=0),
}.items():
    splits = [StratifiedShuffleSplit(20, train_size=rows, random_state=0) for rows in (10, 40, 400)]
    scaled = make_pipeline(StandardScaler(), model)
    rates = [cross_val_score(scaled, X, y, cv=split, scoring=error).mean() for split in splits]
    print(f"  {name:19}", *(f"{rate:6.1%}" for rate in rates))
line = LinearRegression().fit(X, y).predict(X)
print(f"Linear probabilities outside 0 to 1: {np.mean((line < 0) | (line > 1)):.0%}")


def descend(X: np.ndarray, y: np.ndarray, steps: int) -> np.ndarray:
    """Plain gradient descent, with the longest step that is sure to be safe."""
    at, length = np.zeros(X.shape[1]), 4 / np.linalg.norm(X, 2) ** 2
    for _ in range(steps):
        at -= length * X.T @ (expit(X @ at) - y)
    return at


columns = {"y": y, "area": X[:, 3], "smoothness": X[:, 4]}
newton = oddsfit.fit("y ~ .", columns, solver="newton").to_dict()
design = np.column_stack([np.ones(len(y)), X[:, 3:5]])
deviance = 2 * np.logaddexp(0, (1 - 2 * y) * (design @ descend(design, y, 20_000))).sum()
print(f"Newton, {newton['convergence']['iterations']} steps: deviance {newton['deviance']:.0f}")
print(f"Descent, 20000 steps: deviance {deviance:.0f}")

points = np.random.default_rng(1).normal(size=(20, 2)) * [0.5, 2] + [1.5, 1]
points, sides = np.vstack([points, -points]), np.repeat([1, 0], 20)
widest = SVC(kernel="linear", C=1e6).fit(points, sides).coef_[0]
for steps in (10, 1_000, 100_000):
    at = descend(points, sides, steps)
    angle = np.degrees(abs(np.arctan2(*at) - np.arctan2(*widest)))
    print(f"Separated, {steps} steps: length {np.hypot(*at):.1f}, {angle:.1f} degrees off the SVM")
