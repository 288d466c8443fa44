"""A classifier head on fixed features, with label smoothing and temperature scaling."""

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import oddsfit

X, y = load_digits(return_X_y=True)
X_train, X_rest, y_train, y_rest = train_test_split(X / 16, y, train_size=600, random_state=0)
X_held, X_test, y_held, y_test = train_test_split(X_rest, y_rest, train_size=600, random_state=0)

for smoothing in (0, 0.1):
    head = oddsfit.LogisticRegression(C=1000, label_smoothing=smoothing).fit(X_train, y_train)
    scaling = oddsfit.recalibrate(y_held, head.decision_function(X_held))
    raw = oddsfit.evaluate(y_test, head.predict_proba(X_test))
    scaled = oddsfit.evaluate(y_test, scaling.predict(head.decision_function(X_test)))
    print(
        f"Smoothing {smoothing}: accuracy {raw['accuracy']:.3f}, log loss {raw['log_loss']:.3f}, "
        f"or {scaled['log_loss']:.3f} at temperature {scaling.to_dict()['temperature']:.2f}"
    )
