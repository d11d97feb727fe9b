import numpy as np

n, k, a, r = 3, 2, 0.7, 1 / (1 - 0.7)
cases = {  # theorem: the label distribution p, and the scores h
    7: ([0.5, 0.4, 0.1], [10, 0, 1]),
    8: ([0.8, 0.2, 0], [7, 0, 0.1]),
    13: ([0.99, 0.01, 0], [3.0668, -1.53341, -1.53339]),
    14: ([0.95, 0.05, 0], [1.721, -0.861, -0.86]),
    18: ([0.5, 0.4, 0.1], [2.03, -1.02, -1.01]),
    19: ([0.5, 0.4, 0.1], [2.3, -1.2, -1.1]),
}
for theorem, case in cases.items():
    p, h = np.array(case)
    s, q, z = np.exp(h) / np.exp(h).sum(), 1 - p, np.maximum(0, 1 + h)
    t = np.sort(p)[-k:].sum() - p[np.argsort(h)[-k:]].sum()  # Lemma 4
    psi = (np.mean([(1 + t / k) ** r, (1 - t / k) ** r]) ** (1 / r) - 1) / (a * n**a)
    risk, best, needed = {
        7: (1 - p @ s, 1 - p.max(), t / (k * n)),
        8: ((1 - p @ s**a) / a, (1 - np.linalg.norm(p, r)) / a, psi),  # Hölder
        13: (q @ np.exp(h), n * q.prod() ** (1 / n), (t / (2 * k)) ** 2),  # AM-GM
        14: (q @ z**2, n**2 / (1 / q).sum(), (t / (2 * k)) ** 2),  # Cauchy-Schwarz
        18: (q @ z, n * q.min(), t / k),  # z sums to at least n
        19: (q @ np.minimum(1, z), q.min(), t / k),  # some score is at least 0
    }[theorem]
    print(f"Theorem {theorem}: t = {t:.2g}, eps = {risk - best:.2g} < {needed:.2g}")
    assert risk - best < needed
