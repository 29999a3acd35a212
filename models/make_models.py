"""Train the bundled models: pip install ".[models]", then python models/make_models.py."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf
from sklearn.datasets import load_digits

HERE = Path(__file__).parent
DIGITS_HELD_OUT = 360  # a fifth of the set
DARKEST_PIXEL = 16


def train_sine(angles: np.ndarray) -> tf.keras.Model:
    model = tf.keras.Sequential(
        [
            tf.keras.Input((1,), batch_size=1, name="angle"),
            tf.keras.layers.Dense(16, activation="relu"),
            tf.keras.layers.Dense(16, activation="relu"),
            tf.keras.layers.Dense(1, name="sine"),
        ]
    )
    model.compile(optimizer=tf.keras.optimizers.Adam(0.005), loss="mse")
    model.fit(angles, np.sin(angles), epochs=300, batch_size=128, verbose=0)
    return model


def train_digits(pixels: np.ndarray, labels: np.ndarray) -> tf.keras.Model:
    model = tf.keras.Sequential(
        [
            tf.keras.Input((64,), batch_size=1, name="pixels"),
            tf.keras.layers.Dense(32, activation="relu"),
            tf.keras.layers.Dense(10, name="scores"),
        ]
    )
    loss = tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer=tf.keras.optimizers.Adam(0.005), loss=loss)
    model.fit(pixels, labels, epochs=60, batch_size=64, verbose=0)
    return model


def train_digits_cnn(pixels: np.ndarray, labels: np.ndarray) -> tf.keras.Model:
    """One block of a MobileNet. As there, weight decay leaves some of its channels dead."""
    layers, decay = tf.keras.layers, tf.keras.regularizers.L2(0.002)
    model = tf.keras.Sequential(
        [
            tf.keras.Input((64,), batch_size=1, name="pixels"),
            layers.Reshape((8, 8, 1)),
            layers.Conv2D(8, 3, padding="same", activation="relu6"),
            layers.Conv2D(48, 1, activation="relu6", kernel_regularizer=decay),
            layers.ZeroPadding2D(((0, 1), (0, 1))),
            layers.DepthwiseConv2D(3, strides=2, activation="relu6", depthwise_regularizer=decay),
            layers.Conv2D(12, 1, kernel_regularizer=decay),
            layers.Flatten(),
            layers.Dense(10, activation="softmax", name="probabilities"),
        ]
    )
    model.compile(optimizer=tf.keras.optimizers.Adam(0.005), loss="sparse_categorical_crossentropy")
    model.fit(pixels, labels, epochs=60, batch_size=64, verbose=0)
    return model


def to_int8(model: tf.keras.Model, samples: np.ndarray) -> bytes:
    def examples() -> Iterator[list[np.ndarray]]:
        for sample in samples[:500]:
            yield [sample.reshape(1, -1)]

    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = examples
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    # One scale for each layer: not every runtime has per-channel dense kernels.
    converter._experimental_disable_per_channel_quantization_for_dense_layers = True
    return bytes(converter.convert())


def make_sine() -> None:
    tf.keras.utils.set_random_seed(1)
    angles = np.random.default_rng(1).uniform(0, 2 * np.pi, (1024, 1)).astype(np.float32)
    model = train_sine(angles)
    error = np.abs(model.predict(angles, verbose=0) - np.sin(angles)).mean()
    print(f"mean absolute error over [0, 2 pi]: {error:.4f}")
    (HERE / "sine.tflite").write_bytes(tf.lite.TFLiteConverter.from_keras_model(model).convert())
    (HERE / "sine_int8.tflite").write_bytes(to_int8(model, angles))


def make_digits() -> None:
    """The last images are held out as the test sample. README.md credits the data."""
    tf.keras.utils.set_random_seed(1)
    images, labels = load_digits(return_X_y=True)
    pixels = (images / DARKEST_PIXEL).astype(np.float32)
    training, test = slice(None, -DIGITS_HELD_OUT), slice(-DIGITS_HELD_OUT, None)
    model = train_digits(pixels[training], labels[training])
    correct = (model.predict(pixels[test], verbose=0).argmax(1) == labels[test]).sum()
    print(f"right answers before quantization: {correct} of {DIGITS_HELD_OUT}")
    (HERE / "digits_int8.tflite").write_bytes(to_int8(model, pixels[training]))
    tf.keras.utils.set_random_seed(1)
    model = train_digits_cnn(pixels[training], labels[training])
    (HERE / "digits_cnn_int8.tflite").write_bytes(to_int8(model, pixels[training]))
    header = ",".join(f"pixel{number}" for number in range(pixels.shape[1]))
    np.savetxt(HERE / "digits_test.csv", pixels[test], "%g", ",", header=header, comments="")
    np.savetxt(HERE / "digits_labels.csv", labels[test], "%d", header="label", comments="")


if __name__ == "__main__":
    make_sine()
    make_digits()
