"""A pytest plugin that puts oddsfit's estimators in the place of scikit-learn's."""

from sklearn import linear_model

import oddsfit

for module in (linear_model, linear_model._logistic):
    module.LogisticRegression = oddsfit.LogisticRegression
    module.LogisticRegressionCV = oddsfit.LogisticRegressionCV
