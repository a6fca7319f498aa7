"""Runs in a peer's own environment, for fcm.py: answers each request with seconds per iteration."""

import json
import sys
import time

import numpy as np


def scikit_fuzzy(X, start, m, passes):
    import skfuzzy

    return skfuzzy.cmeans(X.T, len(start), m, 0, passes, seed=0)[5]


def ubukit(X, start, m, passes):
    import ubukit

    return ubukit.fcm(X, len(start), m=m, init=start, max_iter=passes, tol=0).n_iter


def tribble(X, start, m, passes):
    from tribbleclustering import cfcm

    return cfcm.fuzzy_c_means(X, len(start), m, max_iter=passes, initial_guess=start.copy())[2]


def tribble_numpy(X, start, m, passes):
    from tribbleclustering import fcm

    return fcm.fuzzy_c_means(X, len(start), m, max_iter=passes, initial_guess=start).n_iter_


def fuzzy_c_means(X, start, m, passes):
    from fcmeans import FCM

    class Counting(FCM):
        def _update_centers(self, X):
            made.append(1)
            super()._update_centers(X)

    made = []
    Counting(n_clusters=len(start), m=m, max_iter=passes, error=1e-9, random_state=0).fit(X)
    return len(made)


for request in sys.stdin:
    name, file, m, passes = json.loads(request)
    arrays = np.load(file)
    X, start, peer = arrays["X"], arrays["start"], globals()[name]
    peer(X[:200], start, m, 1)  # imports
    began = time.process_time()
    iterations = peer(X, start, m, passes)
    print((time.process_time() - began) / iterations, flush=True)
