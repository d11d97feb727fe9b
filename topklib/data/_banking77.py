"""Banking77 is embedded as text, and its features are made from that."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer


@cache
def arrays() -> dict[str, np.ndarray]:
    """Tf-idf of character 2- to 5-grams, cut to 384 columns by an SVD of the training rows."""
    train, test = (
        pd.read_csv(Path(__file__).with_name(f"banking77-{part}.csv"), keep_default_na=False)
        for part in ("train", "test")
    )
    features = make_pipeline(
        TfidfVectorizer(
            analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, dtype=np.float32
        ),
        TruncatedSVD(384, random_state=0),
        Normalizer(),
    )
    return {
        "x_train": features.fit_transform(train.text),
        "x_test": features.transform(test.text),
        "y_train": np.array(list(train.category), dtype=str),
        "y_test": np.array(list(test.category), dtype=str),
        "text_train": np.array(list(train.text), dtype=object),
        "text_test": np.array(list(test.text), dtype=object),
    }
