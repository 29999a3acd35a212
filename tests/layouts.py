"""One labelled set, saved in the many ways that people save one. A seed chooses the way."""

import csv
import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

WIDTH, CLASS_COUNT = 4, 3
COLUMN_NAMES = (
    *("NO", "no", "Nr", "id", "index", "row", "t", "time", "ms", "sample", "date", "x", "y", "z"),
    *("target", "class", "Total", "mean", "path", "CO", "temp, inside", "größe", "a b"),
)
CLASS_NAMES = ("no", "#1", "up", "total", "mean", "train", "id", "Zoë", "left, slowly", "time")
FILE_NAMES = ("take {}", "cat, row {}", "a.b.{}", "é{}", "{}", "long " * 25 + "{}", "#{}", "no{}")


@dataclass(frozen=True)
class Saved:
    options: dict
    pairs: list
    """Each sample's values and its class, sorted."""


def save_a_layout(seed, folder):
    chance = random.Random(seed)
    count, scale = chance.choice([9, 24, 150]), chance.choice([1, 8])
    values = [[chance.randrange(-40, 400) / scale for _ in range(WIDTH)] for _ in range(count)]
    labels = [*range(CLASS_COUNT), *(chance.randrange(CLASS_COUNT) for _ in range(count - 3))]
    chance.choice([chance.shuffle, list.sort])(labels)
    classes = chance.sample(CLASS_NAMES, CLASS_COUNT)
    folder.mkdir()
    writer = _Writer(chance, folder, values, labels, classes)
    options = chance.choice(
        [writer.one_table] * 3
        + [writer.two_tables] * 2
        + [writer.listed_files, writer.subfolders, writer.file_for_each_class, writer.arrays]
    )()
    return Saved(options | {"classes": classes}, sorted(zip(values, labels, strict=True)))


@dataclass
class _Writer:
    chance: random.Random
    folder: Path
    values: list
    labels: list
    classes: list

    def one_table(self):
        columns = self._value_columns(self.values)
        name = self.chance.choice(["label", "Class ID", "gesture", "category"])
        columns.insert(self.chance.choice([0, WIDTH]), (name, self._label_cells()))
        return {"input": self._table("set.csv", self._with_counters(columns))}

    def two_tables(self):
        inputs = self._table("x.csv", self._with_counters(self._value_columns(self.values)))
        labels = [(self.chance.choice(["label", "y", "gesture"]), self._label_cells())]
        if self.chance.random() < 0.5:
            prefix, cell = self.chance.choice(["", "label_"]), self.chance.choice([int, bool])
            order = self.chance.sample(range(CLASS_COUNT), CLASS_COUNT)
            labels = [
                (prefix + self.classes[index], [cell(each == index) for each in self.labels])
                for index in order
            ]
        index = [(self.chance.choice(["", "id"]), range(len(self.labels)))]
        labels = self.chance.choice([labels, index + labels])
        return {"input": inputs, "labels": self._table("y.csv", labels, needs_header=True)}

    def listed_files(self):
        pattern, folder = self.chance.choice(FILE_NAMES), self.folder / "set"
        files = [f"{pattern.format(number)}.npy" for number in range(len(self.values))]
        for file, row in zip(files, self.values, strict=True):
            _save_array(folder / file, row)
        rows = list(zip(files, self._label_cells(), self.labels, strict=True))
        self.chance.shuffle(rows)
        files, cells, indices = zip(*rows, strict=True)
        style = self.chance.choice(["table", "MLPerf Tiny", "Edge Impulse"])
        if style == "Edge Impulse":
            listed = [{"path": file, "label": {"label": str(cell)}} for file, cell, _ in rows]
            (folder / "info.labels").write_text(json.dumps({"files": listed}))
            return {"input": folder}
        if style == "MLPerf Tiny":
            with (folder / "y_labels.csv").open("w", newline="") as file:
                csv.writer(file).writerows(zip(files, [3] * len(files), indices, strict=True))
            return {"input": folder, "labels": folder / "y_labels.csv"}
        start = self.chance.choice(["", "set/", "C:\\data\\set\\"])
        columns = [("file", [start + file for file in files]), ("label", cells)]
        return {"input": folder, "labels": self._table("y.csv", columns)}

    def subfolders(self):
        pattern = self.chance.choice(FILE_NAMES)
        for number, (row, cell) in enumerate(zip(self.values, self._label_cells(), strict=True)):
            _save_array(self.folder / "set" / str(cell) / f"{pattern.format(number)}.npy", row)
        return {"input": self.folder / "set"}

    def file_for_each_class(self):
        (self.folder / "set").mkdir()
        width, suffix = self.chance.choice([WIDTH, 2]), self.chance.choice(["", ".take1", "_02"])
        names = self.chance.sample(COLUMN_NAMES, width)
        for index, name in enumerate(self.classes):
            rows = np.array(self.values)[np.equal(self.labels, index)].reshape(-1, width)
            columns = list(zip(names, rows.T.tolist(), strict=True))
            self._table(f"set/{name}{suffix}.csv", columns)
        return {"input": self.folder / "set"}

    def arrays(self):
        inputs, labels = self.chance.choice([("x", "y"), ("no", "labels"), ("time", "y_test")])
        np.savez(self.folder / "set.npz", **{labels: self._label_cells(), inputs: self.values})
        return {"input": self.folder / "set.npz"}

    def _value_columns(self, rows):
        names = self.chance.sample(COLUMN_NAMES, WIDTH)
        return list(zip(names, zip(*rows, strict=True), strict=True))

    def _label_cells(self):
        return self.chance.choice([self.labels, [self.classes[each] for each in self.labels]])

    def _with_counters(self, columns):
        numbers = range(len(self.values))
        counters = [
            ("", self.chance.sample(numbers, len(numbers))),
            ("No.", [number + 1 for number in numbers]),
            ("timestamp", [16.5 * number for number in numbers]),
            ("date", [f"2025-01-01 12:{number % 60:02}" for number in numbers]),
            ("filename", [f"{number}.wav" for number in numbers]),
        ]
        return [each for each in counters if self.chance.random() < 0.25] + columns

    def _table(self, name, columns, needs_header=False):
        chance, path = self.chance, self.folder / name
        delimiter, mark = chance.choice([(",", "."), (",", "."), (";", ","), ("\t", ".")])
        rows = [
            [f"{cell:g}".replace(".", mark) if isinstance(cell, float) else cell for cell in row]
            for row in zip(*(cells for _, cells in columns), strict=True)
        ]
        if needs_header or chance.random() < 0.85:
            titles = chance.choice([[], [], [["Second try"], []]])
            rows = [*titles, [name for name, _ in columns], *rows]
        encoding = chance.choice(["utf-8", "utf-8-sig", "utf-16"])
        with path.open("w", newline="", encoding=encoding) as file:
            csv.writer(file, delimiter=delimiter).writerows(rows)
        return path


def _save_array(path, row):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(path, np.float32(row))
