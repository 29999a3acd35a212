"""Train a small PyTorch network on handwritten digits, and write it as an int8 model.tflite."""

import litert_torch
import numpy as np
import torch
from ai_edge_quantizer import Quantizer, calibrator, recipe
from ai_edge_quantizer.utils.qsv_utils import min_max_update
from sklearn.datasets import load_digits
from torch import nn

images, labels = load_digits(return_X_y=True)
pixels = (images / 16).astype(np.float32)
training, test = slice(None, -360), slice(-360, None)

# For a model of your own, replace this part: build your nn.Module and call load_state_dict.
torch.manual_seed(1)
model = nn.Sequential(
    nn.Unflatten(1, (1, 8, 8)),
    nn.Conv2d(1, 8, 3),
    nn.ReLU(),
    nn.Conv2d(8, 16, 3, stride=2),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(64, 10),
)
optimizer = torch.optim.Adam(model.parameters(), 0.01)
inputs, targets = torch.tensor(pixels[training]), torch.tensor(labels[training])
for _ in range(200):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(inputs), targets).backward()
    optimizer.step()

# The example input fixes every shape, so give it a batch of 1.
litert_torch.convert(model.eval(), (torch.tensor(pixels[:1]),)).export("float.tflite")

# Find each tensor's range on real samples. By default the ranges are averaged, which clips values.
mode = calibrator.CalibrationMode.CALIBRATION
observer = calibrator.CalibrationInterpreter("float.tflite", mode, min_max_update)
for sample in pixels[:500]:
    observer.get_signature_runner()(args_0=sample[None])

# Make every tensor int8.
quantizer = Quantizer("float.tflite", recipe.static_wi8_ai8())
quantizer.quantize(observer.get_calibration_results()).export_model("model.tflite", overwrite=True)

np.savetxt("samples.csv", [sample.ravel() for sample in pixels[test]], "%g", ",")
np.savetxt("labels.csv", labels[test], "%d")
