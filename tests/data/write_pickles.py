"""Run with pandas 1.x, writes a pickle laid out as the authors' df_audio_features.pkl.

The ids are the sample corpus's and the values are artificial: feature f of frame t is f + t / 1000.
"""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

FRAMES = {"d05y2039n0017": 77, "d05y2039n0048": None, "d05y2039n0050": 74, "d05y2039n0066": 75}

table = pd.DataFrame({"ID": list(FRAMES)}, index=[3, 5, 8, 13])
table["filepath"] = "Original/" + table["ID"] + ".wav"
table["audio_features"] = [t and np.arange(45.0)[:, None] + np.arange(t) / 1000 for t in FRAMES.values()]
table["mfccs"] = [None if rows is None else rows[22:].astype("float32") for rows in table["audio_features"]]
content = gzip.compress(pickle.dumps(table, pickle.HIGHEST_PROTOCOL), mtime=0)
Path(__file__).with_name(f"features-pandas-{pd.__version__}.pkl.gz").write_bytes(content)
