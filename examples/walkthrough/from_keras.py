"""Train a small Keras network on handwritten digits, and write it as an int8 model.tflite."""

from pathlib import Path

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

images, labels = load_digits(return_X_y=True)
pixels = (images / 16).astype(np.float32)
training, test = slice(None, -360), slice(-360, None)

# For a model of your own, replace this part with tf.keras.models.load_model("yours.keras").
tf.keras.utils.set_random_seed(1)
layers, decay = tf.keras.layers, tf.keras.regularizers.L2(0.002)
model = tf.keras.Sequential(
    [
        tf.keras.Input((64,)),
        layers.Reshape((8, 8, 1)),
        layers.Conv2D(8, 3, padding="same", activation="relu6"),
        layers.Conv2D(48, 1, activation="relu6", kernel_regularizer=decay),
        layers.DepthwiseConv2D(3, 2, "same", activation="relu6", depthwise_regularizer=decay),
        layers.Conv2D(12, 1, kernel_regularizer=decay),
        layers.Flatten(),
        layers.Dense(10, activation="softmax"),
    ]
)
model.compile(tf.keras.optimizers.Adam(0.005), "sparse_categorical_crossentropy")
model.fit(pixels[training], labels[training], epochs=60, batch_size=64, verbose=0)

# Fix the batch at 1, so that the device has no shapes to work out.
one_sample = tf.keras.Input(model.input_shape[1:], batch_size=1)
converter = tf.lite.TFLiteConverter.from_keras_model(tf.keras.Model(one_sample, model(one_sample)))
Path("float.tflite").write_bytes(converter.convert())

# Make every tensor int8. The converter finds each one's range by running real samples.
converter.optimizations = [tf.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: ([sample[None]] for sample in pixels[:500])
converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
converter.inference_input_type = converter.inference_output_type = tf.int8
# Older builds of tf-micro, and onert-micro, need one scale for each dense layer.
converter._experimental_disable_per_channel_quantization_for_dense_layers = True
Path("model.tflite").write_bytes(converter.convert())

np.savetxt("samples.csv", [sample.ravel() for sample in pixels[test]], "%g", ",")
np.savetxt("labels.csv", labels[test], "%d")
