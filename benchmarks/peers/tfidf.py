"""Run in the peers' own environment: fits TF-IDF and a linear SVM to one table of messages.

Reads train.csv and test.csv in the working folder, and writes peers.json and pipeline.joblib.
"""

import json
import time
from pathlib import Path

import joblib
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

train, test = (pd.read_csv(name, keep_default_na=False) for name in ("train.csv", "test.csv"))
text, target = train.columns
words = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))
ngrams = TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5), min_df=2)
model = make_pipeline(
    make_column_transformer((words, text), (ngrams, text), sparse_threshold=1), LinearSVC(C=0.5)
)
started = time.perf_counter()
model.fit(train[[text]], train[target])
seconds = time.perf_counter() - started
predictions = model.predict(test[[text]]).tolist()
Path("peers.json").write_text(json.dumps({"predictions": predictions, "seconds": seconds}))
joblib.dump(model, "pipeline.joblib")
