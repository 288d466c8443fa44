"""scikit-learn's own tests of its two estimators, run from its installed package on ours."""

import os
import subprocess
import sys

from support import HERE

EXEMPT = {
    "a private function": [
        "logistic_cv_multinomial_score",
        "logreg_predict_proba_multinomial",
        "get_default_scorer",
    ],
    "a message's wording": ["max_iter"],
    "a deprecation notice": [
        "l1_ratio_None_deprecated",
        "l1_ratio_non_elasticnet",
        "logisticregression_warns_with_n_jobs",
        "logisticregressioncv_warns_with_use_legacy_attributes",
        "lr_penalty_l1ratio_incompatible",
        "lr_scoring_warns",
        "penalty_deprecated",
    ],
    "one solver's limits, steps or callbacks": [
        "check_solver_option",
        "large_sparse_matrix",
        "liblinear_dual_random_state",
        "liblinear_multiclass_raises",
        "liblinear_with_large_values",
        "logistic_regression_callback",
        "newton_cholesky_fallback_to_lbfgs",
        "zero_max_iter",
        "dtype_match and liblinear",
        "warm_start_newton_solver and inf",
    ],
    "silence on separated data": ["c_inf_no_warning"],
}


def test_the_suite_passes_with_our_classes_swapped_in(tmp_path):
    exempt = " or ".join(f"(test_{name})" for names in EXEMPT.values() for name in names)
    call = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "swap_in_oddsfit",
        "-k",
        f"not ({exempt})",
        "--pyargs",
        "sklearn.linear_model.tests.test_logistic",
    ]
    done = subprocess.run(
        call,
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(HERE)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-4000:]
