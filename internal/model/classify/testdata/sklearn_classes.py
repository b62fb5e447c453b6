"""Prints sklearn_classes.json: scikit-learn's classifiers on seeded, overlapping classes."""

import json

import numpy as np
import sklearn
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

TRAIN, TEST = 150, 100
rng = np.random.default_rng(0)
labels = rng.choice(4, TRAIN + TEST, p=[0.4, 0.3, 0.2, 0.1])
x = ((rng.standard_normal((4, 5))[labels] + rng.standard_normal((TRAIN + TEST, 5))) * [1, 30, 0.1, 2, 0] + 7).round(3)
cases = []
for config, classifier in [
    ({"kind": "nb"}, GaussianNB()),
    ({"kind": "knn"}, KNeighborsClassifier()),
    ({"kind": "knn", "neighbors": 2}, KNeighborsClassifier(2)),
    ({"kind": "svm"}, SVC(gamma="auto", decision_function_shape="ovo")),
    ({"kind": "svm", "c": 0.01}, SVC(C=0.01, gamma="auto", decision_function_shape="ovo")),
    ({"kind": "svm", "c": 50, "gamma": 0.7}, SVC(C=50, gamma=0.7, decision_function_shape="ovo")),
    ({"kind": "svm", "linear": True}, SVC(kernel="linear", decision_function_shape="ovo")),
]:
    fit = make_pipeline(StandardScaler(), classifier).fit(x[:TRAIN], labels[:TRAIN])
    decisions = fit.decision_function(x[TRAIN:]).round(4).ravel().tolist() if isinstance(classifier, SVC) else None
    cases.append({"config": config, "classes": fit.predict(x[TRAIN:]).tolist(), "decisions": decisions})
result = {"version": sklearn.__version__, "x": x.ravel().tolist(), "labels": labels[:TRAIN].tolist(), "cases": cases}
print(json.dumps(result, separators=(",", ":")))
