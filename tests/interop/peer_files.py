"""Writes files with TensorFlow, pandas and pyarrow into the folder given. Run by their own interpreter."""

import os
import sys

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import tensorflow as tf

os.chdir(sys.argv[1])
for compression in ("", "GZIP", "ZLIB"):
    with tf.io.TFRecordWriter(f"tf{compression}", compression) as writer:
        for i in range(50):
            example = tf.train.Example()
            features = example.features.feature
            features["id"].int64_list.value.append(i - 2**62)
            features["ids"].int64_list.value.extend(range(-1, i))
            features["image/box"].float_list.value.extend([i / 4, -1.5])
            features["name"].bytes_list.value.append(f"图{i}".encode())
            features["raw"].bytes_list.value.append(bytes([255, i, 1]))
            writer.write(example.SerializeToString())

frame = pd.DataFrame(
    {"id": [1, -(2**63)], "unit price": [0.1, None], "ok": [True, False], "text": ["007", 'a,"b"\n李']}
)
frame.to_csv("pandas.csv", index=False)
frame.to_csv("pandas.tsv", index=False, sep="\t", encoding="utf-16")
frame.to_json("pandas.jsonl", orient="records", lines=True)
frame.to_parquet("pandas.parquet")
nested = {"box": [[[1.5, 2]], [[3, 4], [5, 6]]], "meta": [{"n": 1}, {"n": 2}], "day": pa.array([0, 1], pa.date32())}
pq.write_table(pa.table(nested), "pyarrow.parquet")
