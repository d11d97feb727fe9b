import numpy as np

cases = {  # the scores f; the first half of the labels are the true ones
    "equation (15)": [0.24, 0.24, 0.26, 0.26],
    "square loss": [0.16, 0.16, 0.16, 0.17, 0.17, 0.17],
}
for bound, scores in cases.items():
    f, k = np.array(scores), len(scores) // 2
    y = np.repeat([1, 0], k)
    p = y / y.sum()  # the normalised marginals, which are also the best scores
    t = 1 - y[np.argsort(f)[-k:]].sum() / y.sum()  # the best recall is 1
    risk, best = (np.sum(p * (1 - g) ** 2 + (1 - p) * g**2) for g in (f, p))
    printed = {
        "equation (15)": 2 * np.abs(f - p).max(),
        "square loss": np.sqrt(8 * (risk - best) / 2),
    }[bound]
    print(f"{bound}: t = {t:.2g} > {printed:.2g}")
    assert t > printed
