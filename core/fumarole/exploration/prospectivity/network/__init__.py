"""The paper's network, trained and run on tiles. Only a job's process imports this."""

import os

# With oneDNN, the weight gradient of a convolution of 15 × 15 or more is about 100 times slower.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
