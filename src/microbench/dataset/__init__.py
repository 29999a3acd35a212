"""Samples and labels, from the files that people hold. `load.py` is the way in.

Reading turns a file into named columns (`table.py`) or named arrays (`arrays.py`), and chooses
nothing. Binding matches those to the model's tensors and labels (`columns.py`, `array_samples.py`
and `label_files.py`), by the model's shapes and the values.
"""
