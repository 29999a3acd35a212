"""Arrays, raw bytes, C, images, sound and folders as samples, and what their numbers become."""

import gzip
import io
import os
import pickle
import random
import struct
import wave
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import soundfile
from datasets import classes_of, first_values_model, load, model_with, refusal, rows_of, save
from PIL import Image

from microbench.dataset.load import DataOptions, load_dataset
from microbench.errors import MicrobenchError
from microbench.model.load import load_model

UNIT = (1 / 255, -128)
INT8 = model_with(dtype="int8", quantized=UNIT)
REAL, STEPS = [0.1, 0.25, 0.6, 1.0], [-103, -64, 25, 127]
PIXELS = np.arange(0, 240, 10, np.uint8).reshape(2, 4, 3)


def test_real_values_are_quantized_and_clipping_is_reported():
    dataset = load(INT8, input=np.float64([REAL, [-0.5, 0, 1.002, 7]]))
    assert rows_of(dataset) == [STEPS, [-128, -128, 127, 127]]
    assert "scale 0.00392157 and zero point -128, 2 clipped" in dataset.account[0]
    assert "2 of 8 values" in dataset.doubts[0]
    assert "sample 1" in dataset.doubts[0]
    assert "sample 0 holds nan" in refusal(INT8, input=np.float32([np.nan, 0, 0, 0]))


def test_a_handful_of_clipped_values_is_counted_but_is_no_doubt():
    samples = np.float64([REAL] * 250)
    samples[:3, 0] = 1.1
    dataset = load(INT8, input=samples)
    assert "3 clipped" in dataset.account[0]
    assert not dataset.doubts
    assert "scaled as in training" in load(INT8, input=samples * 2).doubts[0]


def test_values_that_use_a_sliver_of_the_inputs_range_are_doubted():
    (doubt,) = load(INT8, input=np.float64([REAL]) / 255).doubts
    assert "under 2% of the input's range" in doubt
    assert not load(INT8, input=np.float64([REAL]) / 10).doubts


def test_halves_round_away_from_zero_as_in_litert():
    model = model_with(dtype="int8", quantized=(1.0, 3))
    assert rows_of(load(model, input=np.float32([0.5, 2.5, -0.5, -2.5]))) == [[4, 6, 2, 0]]


def test_expected_outputs_follow_the_same_rules():
    dataset = load(INT8, input=np.float32(REAL), expected=save("out.csv", "p;q;r\n0,1;0,6;1\n"))
    assert dataset.expected[0][0].tolist() == [[-103, 25, 127]]
    assert "2 expected samples for 1" in refusal(INT8, input=REAL, expected=np.zeros((2, 3)))


def test_whole_numbers_are_read_in_the_one_way_that_suits_the_tensor():
    assert rows_of(load(INT8, input=save("a.csv", "-103,-64,25,127"))) == [STEPS]
    assert rows_of(load(INT8, input=save("a.csv", "0,1,1,0"))) == [[-128, 127, 127, -128]]
    wide = model_with(dtype="int8", quantized=(10.0, 0))
    assert rows_of(load(wide, input=save("a.csv", "500,20,0,-30"))) == [[50, 2, 0, -3]]
    narrow = model_with(dtype="int8", quantized=(0.5, 0))
    assert "taken as quantized" in load(narrow, input=save("a.csv", "100,-90,0,5")).doubts[0]
    save("a.csv", "10,20,0,-30")
    assert "may be real values or already quantized" in refusal(wide, input="a.csv")
    assert rows_of(load(wide, input="a.csv", input_type="float32")) == [[1, 2, 0, -3]]
    assert rows_of(load(wide, input="a.csv", input_type="int8")) == [[10, 20, 0, -30]]


def test_an_array_of_integers_is_still_taken_as_quantized():
    assert not load(INT8, input=np.int8([0, 1, 1, 0])).doubts
    dataset = load(INT8, input=np.int64([0, 1, 1, 0]))
    assert rows_of(dataset) == [[0, 1, 1, 0]]
    assert "taken as quantized" in dataset.doubts[0]
    assert "holds 0.5, which is not a valid int32" in refusal(
        model_with(dtype="int32"), input=[0.5] * 4
    )


@pytest.mark.parametrize("shape", [(2, 1, 2, 4, 3), (2, 2, 4, 3), (2, 24), (48,)])
@pytest.mark.parametrize("form", ["<f4", ">f8", "column-major", "zipped"])
def test_numpy_files_in_any_layout_give_the_same_samples(shape, form):
    values = np.arange(48.0).reshape(shape)
    with Path("in.npy").open("wb") as file:
        if form == "zipped":
            np.savez_compressed(file, x=values)
        else:
            np.save(file, values.astype(form) if "f" in form else np.asfortranarray(values))
    assert rows_of(load(model_with((1, 2, 4, 3)), input="in.npy")) == values.reshape(2, -1).tolist()


def test_axes_in_another_order_are_refused():
    assert "float64[3,2,4]" in refusal(model_with((1, 2, 4, 3)), input=np.zeros((3, 2, 4)))
    assert "float64[2,2]" in refusal(input=np.zeros((2, 2)))


def test_an_npz_may_hold_the_labels_too():
    np.savez("in.npz", y_test=[2, 1], x_test=np.zeros((2, 4)))
    assert classes_of(load(input="in.npz")) == [2, 1]


def test_raw_floats_for_an_integer_model_need_their_type():
    save("in.bin", np.float32(REAL).tobytes())
    assert "looks like 1 float32 sample" in refusal(INT8, input="in.bin")
    assert rows_of(load(INT8, input="in.bin", input_type="float32")) == [STEPS]
    assert len(load(INT8, input="in.bin", input_type="int8").inputs) == 4


def test_raw_doubles_are_counted_and_doubted():
    dataset = load(input=save("in.bin", np.float64([0.1, 0.25, 0.5, 0.75]).tobytes()))
    assert "2 samples from in.bin: raw bytes as float32" in dataset.account[0]
    assert "looks like 1 float64 sample" in dataset.doubts[0]
    assert not load(input=save("in.bin", np.float32([REAL, REAL]).tobytes())).doubts


def test_true_raw_data_is_not_taken_for_floats_or_text():
    chance = random.Random(0)
    samples = [bytes(64), b"\x3f" * 64, b"grey", b"\xff" * 4]
    samples += [bytes(chance.randrange(58, 68) for _ in range(64)) for _ in range(20)]
    samples += [chance.randbytes(64) for _ in range(100)]
    for data in samples:
        dataset = load(INT8, input=save("in.bin", data))
        assert np.int8(rows_of(dataset)).tobytes() == data
        assert not dataset.doubts


def test_known_formats_are_never_raw_bytes():
    sheet = io.BytesIO()
    with zipfile.ZipFile(sheet, "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    for data, words in (
        (gzip.compress(bytes(64)), "an archive"),
        (sheet.getvalue(), "spreadsheet"),
        (pickle.dumps(np.zeros(4)), "a pickle"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"one,two\nthree\n", "no rows of numbers"),
    ):
        assert words in refusal(model_with((1,), dtype="int8"), input=save("in.bin", data))


@pytest.mark.parametrize(
    "source",
    [
        "const float x[] = {0.1f, .25F, 6e-1, 1};",
        "// float y[] = {1};\nalignas(4) double x[1][2][2] PROGMEM = {{{0.1, 0.25}, {0.6, 1.,}}};",
        "#if 0\nint y[4] = {0, 0, 0, 0};\n#endif\nconst int8_t x[N] = {0x99, -64, 031, 127};",
        "const int size = 4;\nint8_t x[] {-103, -64, 25, 127};\nfloat out[] = {0.5, 0.5, 0};",
    ],
)
def test_c_arrays(source):
    assert rows_of(load(INT8, input=save("in.h", source))) == [STEPS]


def test_c_arrays_that_are_ambiguous():
    save("in.h", "float yes[] = {1, 1, 1, 1};\nunsigned char no[] = {0x99, 0xc0, 25, 127};")
    assert "several arrays that fit: yes, no" in refusal(INT8, input="in.h")
    assert rows_of(load(INT8, input="in.h:yes")) == [[127] * 4]
    assert "--input-type uint8 or --input-type int8" in refusal(INT8, input="in.h:no")
    assert rows_of(load(INT8, input="in.h:no", input_type="int8")) == [STEPS]
    assert "element 1 of x is '1/3.0'" in refusal(input=save("in.h", "float x[]={1,1/3.0,1,1};"))
    save("in.h", "#ifdef A\nfloat x[] = {1, 1, 1, 1};\n#else\nfloat x[] = {2, 2, 2, 2};\n#endif\n")
    assert "several arrays that fit: x, x#2" in refusal(input="in.h")
    assert [rows_of(load(input=f"in.h:{name}"))[0][0] for name in ("x", "x#2")] == [1, 2]
    assert "with 8 elements" in refusal(input=save("in.h", "float x[8] = {1, 2, 3, 4};"))


@pytest.mark.parametrize(
    ("dtype", "quantized", "options", "right"),
    [
        ("float32", None, {}, PIXELS / 255),
        ("float32", None, {"input_range": (-1, 1)}, PIXELS / 127.5 - 1),
        ("uint8", None, {}, PIXELS),
        ("int8", UNIT, {}, PIXELS - 128.0),
        ("int8", (2 / 255, -1), {}, PIXELS - 128.0),
        ("int8", (1.0, -128), {}, PIXELS - 128.0),
        ("int8", (10 / 255, 0), {"input_range": (0, 1)}, PIXELS / 10),
    ],
)
@pytest.mark.parametrize("name", ["in.png", "in.bmp"])
def test_pixels_are_scaled_as_stated(name, dtype, quantized, options, right):
    dataset = load(
        model_with((1, 2, 4, 3), (1, 3), dtype, quantized), input=save(name, PIXELS), **options
    )
    assert rows_of(dataset)[0] == pytest.approx(right.ravel(), abs=1e-6)
    assert "pixels of 0 to 255 taken as" in dataset.account[0]
    assert not dataset.doubts


def test_a_range_that_shows_no_scaling_is_a_doubt_and_tables_can_hold_pixels():
    normalised = model_with((1, 2, 4, 3), dtype="int8", quantized=(0.0187, -14))
    assert "--input-range" in load(normalised, input=save("in.png", PIXELS)).doubts[0]
    save("in.csv", "0,51,255,102")
    assert "--input-range" in load(INT8, input="in.csv").doubts[0]
    assert rows_of(load(INT8, input="in.csv", input_range=(0, 1))) == [[-128, -77, 127, -26]]


def test_images_are_resized_only_on_request():
    bands = np.repeat(np.uint8([[0] * 8 + [200] * 16 + [0] * 8]), 8, axis=0)
    small, name = model_with((1, 2, 2, 1), dtype="uint8"), save("in.png", bands)
    assert "is 32x8" in refusal(small, input=name)
    assert rows_of(load(small, input=name, resize="crop")) == [[200] * 4]
    assert max(rows_of(load(small, input=name, resize="stretch"))[0]) < 150


def test_the_kinds_and_layouts_of_images():
    def read(shape, name):
        return rows_of(load(model_with(shape, dtype="uint8"), input=name))[0]

    assert read((1, 3, 2, 4), save("in.png", PIXELS)) == PIXELS.transpose(2, 0, 1).ravel().tolist()
    assert read((1, 24), "in.png") == PIXELS.ravel().tolist()
    assert read((2, 2), save("deep.png", np.uint16([[0, 257], [2570, 65535]]))) == [0, 1, 10, 255]
    assert read((2, 2, 3), save("in.jpg", np.full((2, 2), 90, np.uint8))) == [90] * 12


SOUND = [0, 16384, -32768, 8192, -4096, 0, 0, 256]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
def test_sound_gives_its_samples_and_never_its_header(subtype):
    soundfile.write("in.wav", np.array(SOUND) / 32768, 16000, subtype)
    assert rows_of(load(model_with((1, 8)), input="in.wav")) == [[s / 32768 for s in SOUND]]
    assert rows_of(load(model_with(dtype="int16"), input="in.wav")) == [SOUND[:4], SOUND[4:]]


def test_sound_that_does_not_fit_says_so():
    with wave.open("in.wav", "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(np.int16([*SOUND, 1, 2]).tobytes())
    assert "10 samples of sound, which do not fit" in refusal(input="in.wav")
    padded = load(model_with((1, 12), dtype="int16"), input="in.wav", resize="crop")
    assert rows_of(padded) == [[*SOUND, 1, 2, 0, 0]]
    assert "1 channel" in refusal(model_with((1, 5, 2)), input="in.wav")


def test_a_folder_is_labelled_by_its_subfolders():
    for name, first in (("set/up/10.csv", 3), ("set/up/2.csv", 2), ("set/down/deep/a.csv", 1)):
        save(name, f"{first},0.5,0,0")
    save("set/wave/x.bin", np.float32([4, 0, 0, 0]).tobytes())
    for junk in ("set/README.txt", "set/.DS_Store", "set/up/Thumbs.db", "set/up/._2.csv"):
        save(junk, "junk")
    dataset = load(input="set")
    assert [row[0] for row in rows_of(dataset)] == [1, 2, 3, 4]
    assert (classes_of(dataset), dataset.labels.classes) == ([0, 1, 1, 2], ("down", "up", "wave"))
    assert dataset.inputs.place(2) == "up/10.csv, row 1"
    assert "2 other files left out" in dataset.account[0]
    assert "2 hidden items left out" in dataset.account[0]
    save("set/stray.csv", "5,0.5,0,0")
    assert "set, stray.csv, row 1 has no usable label" in load(input="set").doubts[0]


def test_samples_travel_to_a_cluster_whole():
    samples = load(input=save("in.csv", "a,b,c,d\n1,2,3,4\n5,6,7,8")).inputs
    copy = pickle.loads(pickle.dumps(samples))
    assert (copy[1][0].tolist(), copy.place(1), len(copy)) == ([[5, 6, 7, 8]], "row 3", 2)


def test_damaged_files_end_in_samples_or_a_clear_error():
    model, chance = model_with((1, 24), dtype="int8", quantized=UNIT), random.Random(0)
    np.save("a.npy", PIXELS.ravel() / 255)
    np.savez_compressed("a.npz", x=PIXELS.reshape(1, -1) / 255, y=[1])
    soundfile.write("a.wav", PIXELS.ravel() / 255, 8000)
    numbers = ",".join(["0.5"] * 24)
    names = ["a.npy", "a.npz", "a.wav", save("a.png", PIXELS), save("a.jpg", PIXELS)]
    names += [save("a.h", f"float x[] = {{{numbers}}};"), save("a.csv", f"T\n{numbers},up\n" * 2)]
    for name in names:
        whole, refused = Path(name).read_bytes(), 0
        for _ in range(60):
            data = bytearray(whole[: chance.choice([len(whole), chance.randrange(1, len(whole))])])
            data[chance.randrange(len(data))] = chance.randrange(256)
            try:
                assert load(model, input=save(name, bytes(data))).inputs
            except MicrobenchError:
                refused += 1
        assert refused


def test_transparency_that_is_dropped_is_a_doubt():
    grey, pixels = model_with((1, 2, 2, 1)), np.full((2, 2, 4), 255, np.uint8)
    assert not load(grey, input=save("in.png", pixels)).doubts
    pixels[0, 0, 3] = 0
    assert "transparency" in load(grey, input=save("in.png", pixels)).doubts[0]
    assert not load(model_with((1, 2, 2, 4)), input="in.png").doubts


def test_sounds_at_several_rates_are_a_doubt():
    Path("set").mkdir()
    for name, rate in (("a", 16000), ("b", 16000), ("c", 44100)):
        soundfile.write(f"set/{name}.wav", np.zeros(4), rate)
    assert "c.wav is at 44,100 Hz, and a.wav at another" in load(input="set").doubts[0]


def test_an_array_of_an_npz_is_chosen_by_name():
    unread = np.array(["a", None], object)
    np.savez(
        "in.npz", x_train=np.zeros((3, 4)), x_test=np.ones((2, 4)), y_test=[2, 1], names=unread
    )
    assert "in.npz:NAME" in refusal(input="in.npz")
    assert "x_test" in refusal(input="in.npz:x_tset")
    for options in ({"labels": "in.npz:y_test"}, {"label_column": "y_test"}):
        dataset = load(input="in.npz:x_test", **options)
        assert (rows_of(dataset), classes_of(dataset)) == ([[1] * 4] * 2, [2, 1])
    np.savez("two.npz", np.ones((2, 4)), [2, 1])
    assert "--labels two.npz:NAME" in refusal(input="two.npz:arr_0", labels="two.npz")


def test_text_among_images_is_left_out():
    for name in ("set/0/a.png", "set/1/b.png"):
        save(name, PIXELS)
    save("set/1/how they were taken.txt", "By daylight\n")
    dataset = load(model_with((1, 2, 4, 3)), input="set")
    assert classes_of(dataset) == [0, 1]
    assert "1 other file left out, such as 1/how they" in dataset.account[0]


def test_stereo_is_averaged_for_a_model_with_one_channel():
    soundfile.write("in.wav", np.int16([[100, 300], [-8, 0], [0, 0], [6, 7]]), 16000)
    dataset = load(input="in.wav")
    assert rows_of(dataset) == [[each / 32768 for each in (200, -4, 0, 6.5)]]
    assert "2 channels averaged to one" in dataset.account[0]
    assert rows_of(load(model_with(dtype="int16"), input="in.wav")) == [[200, -4, 0, 6]]
    assert rows_of(load(model_with((1, 4, 2), dtype="int16"), input="in.wav"))[0][:2] == [100, 300]


@pytest.mark.parametrize(
    ("quantize", "low", "high", "is_doubted"),
    [
        ((1.0, -128), 0, 255, False),
        ((2 / 255, -1), -1, 1, False),
        ((0.98 / 255, -128), 0, 1, False),
        ((0.0187, -14), 0, 1, True),
    ],
)
def test_a_first_quantize_shows_the_range_of_a_float_input(quantize, low, high, is_doubted):
    model = load_model(first_values_model((1, 2, 4, 3), 2, quantize=quantize))
    dataset = load(model, input=save("in.png", PIXELS))
    assert rows_of(dataset)[0] == pytest.approx(low + PIXELS.ravel() / 255 * (high - low), abs=1e-5)
    assert bool(dataset.doubts) == is_doubted


@pytest.mark.parametrize(("mode", "order"), [("I;16", "<u2"), ("I;16B", ">u2")])
def test_deep_images_of_either_byte_order_are_scaled_alike(mode, order):
    Image.frombytes(mode, (2, 2), np.array([0, 257, 2570, 65535], order).tobytes()).save("in.tif")
    assert rows_of(load(model_with((2, 2), dtype="uint8"), input="in.tif")) == [[0, 1, 10, 255]]


@pytest.mark.parametrize(
    ("mode", "pages", "words"),
    [
        ("F", 1, "floating-point pixels"),
        ("I", 1, "signed or 32-bit pixels"),
        ("LAB", 1, "LAB pixels"),
        ("L", 2, "several pages"),
    ],
)
def test_unusual_images_are_refused_by_name(mode, pages, words):
    first, *others = (Image.new(mode, (2, 2)) for _ in range(pages))
    first.save("in.tif", save_all=True, append_images=others)
    assert words in refusal(model_with((2, 2)), input="in.tif")


@pytest.mark.parametrize("side", [8193, 13_000, 60_000])
def test_a_huge_image_is_refused_by_its_header_alone(side):
    whole = Path(save("in.png", PIXELS)).read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + whole[24:29]
    save("in.png", whole[:12] + header + struct.pack(">I", zlib.crc32(header)) + whole[33:])
    assert "limit of 67,108,864 pixels" in refusal(
        model_with((2, 2)), input="in.png", resize="crop"
    )


def test_a_sound_whose_header_was_never_finished_is_named():
    def with_length(size):
        soundfile.write("in.wav", np.int16([0x8001 - 0x10000, 0x0102] * 20), 16000)
        whole = Path("in.wav").read_bytes()
        lengths = struct.pack("<I", 36 + size), struct.pack("<I", size)
        return save("in.wav", whole[:4] + lengths[0] + whole[8:40] + lengths[1] + whole[44:])

    assert "may be unfinished" in refusal(input=with_length(0), resize="crop")
    for size in (16, 800):
        assert "may be unfinished" in load(input=with_length(size), resize="crop").doubts[0]
    assert not load(input=with_length(80), resize="crop").doubts


def test_a_pipe_gives_all_its_samples_to_every_model():
    source, sink = os.pipe()
    with os.fdopen(sink, "w") as file:
        file.writelines(f"{row}.5,0,0,{row % 3}\n" for row in range(3000))
    options = DataOptions(input=f"/dev/fd/{source}")
    for shape, count in (((1, 4), 3000), ((1, 2, 4), 1500)):
        inputs = load_dataset(options, model_with(shape)).inputs
        assert (len(inputs), inputs[-1][0].ravel()[-4]) == (count, 2999.5)
    os.close(source)


@pytest.mark.parametrize(
    "elements",
    [
        "{1, 1,\n#ifdef A\n2, 2\n#else\n3, 3, 4, 4, 5, 5\n#endif\n}",
        "{1, 1, 1, 1,\n#if A == 1\n2, 2, 2, 2\n#endif\n}",
        '{1, 1, 1, 1,\n#include "more.inc"\n}',
        "\n#ifdef A\n{1, 1, 1, 1}\n#else\n{2, 2, 2, 2}\n#endif\n",
    ],
)
def test_an_array_that_the_preprocessor_decides_is_refused(elements):
    assert "within the array x" in refusal(input=save("in.h", f"float x[] = {elements};"))


def test_a_condition_that_is_decided_or_outside_the_array_does_no_harm():
    inner = "{1, 2,\n#if 0\n9, 9\n#else\n3, 4\n#endif\n}"
    source = f"#ifndef X_H\n#define X_H\n#include <math.h>\nfloat x[] = {inner};\n#endif\n"
    assert rows_of(load(input=save("in.h", source))) == [[1, 2, 3, 4]]


def test_an_image_is_a_sample_whatever_it_is_called():
    for name in ("set/license.png", "set/notes.png"):
        save(name, PIXELS)
    assert len(load(model_with((1, 2, 4, 3)), input="set").inputs) == 2
