"""The CNN-LSTM models A and B of Yazbeck and Rundle (2023), Land 12, 1977.

Model A predicts the next displacement image from past images, and model B also from drivers. Each
is either recursive (fed its own predictions) or direct (trained for the lead time). Only
`architecture` imports Keras.
"""
