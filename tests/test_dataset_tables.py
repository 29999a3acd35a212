"""Tables as spreadsheets and scripts save them give the clean file's numbers, or a message."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from datasets import classes_of, load, model_with, refusal, rows_of
from hypothesis import given, settings
from hypothesis import strategies as st

ROWS = [[0.5, -1.25, 1234.5, 4.0], [0.125, 2.0, -3.0, 0.75]]
CLEAN = "0.5,-1.25,1234.5,4\n0.125,2,-3,0.75\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def table(text, encoding="utf-8", name="in.csv"):
    Path(name).write_bytes(text.encode(encoding))
    return name


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n\n,,,,\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace("-", "\u2212"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        GERMAN,
        GERMAN.replace("1234,5", "1.234,5"),
        GERMAN.replace(";", "\t").replace("1234,5", "1 234,5"),
        f"sep=;\n{GERMAN}",
        f"sep=,\n{CLEAN}",
        '"0,5","-1,25","1234,5","4"\n"0,125","2","-3","0,75"\n',
        f"Gestures, second try\nExported,2024\n\nax,ay,az,gx\ng,g,-,deg/s\n{CLEAN}",
        f"infrared,inflow,influx,d\n{CLEAN}",
        f"# ax,ay,az,gx\n{CLEAN}# the end\n",
        "a,b,c,d\n" + CLEAN.replace("\n", "\na,b,c,d\n"),
        f"0,1,2,3\n{CLEAN}",
        ",0,1,2,3\n0,0.5,-1.25,1234.5,4\n1,0.125,2,-3,0.75\n",
        '"a","b","c","d"\n"1",0.5,-1.25,1234.5,4\n"2",0.125,2,-3,0.75\n',
        "id,a,b,c,d\n1,0.5,-1.25,1234.5,4\n2,0.125,2,-3,0.75\nTotal,0.625,0.75,1231.5,4.75\n",
        "timestamp,x,y,z,w\n0,0.5,-1.25,1234.5,4\n16,0.125,2,-3,0.75\n",
        "0.5,-1.25\n1234.5,4\n\n0.125,2\n-3,0.75\n",
    ],
)
def test_ordinary_variations_give_the_clean_numbers(text):
    assert rows_of(load(input=table(text))) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["in.csv", "in.dat"])
def test_text_is_text_in_any_encoding_and_under_any_name(encoding, name):
    assert rows_of(load(input=table(f"Größe;b;c;d\n{GERMAN}", encoding, name))) == ROWS


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.integers(-4000, 4000), min_size=4, max_size=4), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", "."), (" ", ".")]),
    st.sampled_from(["", "a,b,c,d\n", "A title\n\na,b,c,d\n"]),
)
def test_any_numbers_survive_any_dialect(tmp_path_factory, quarters, dialect, header):
    rows, (delimiter, mark) = [[each / 4 for each in row] for row in quarters], dialect
    lines = (delimiter.join(str(each).replace(".", mark) for each in row) for row in rows)
    text = header.replace(",", delimiter) + "\n".join(lines)
    assert rows_of(load(input=table(text, name=tmp_path_factory.getbasetemp() / "p.csv"))) == rows


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"0.5,n/a,1,2\n{CLEAN}", "row 1, column 2 is 'n/a'"),
        (f"a,b,c,d\n{CLEAN}1,,3,4\n{CLEAN}", "row 4, column 2 (b) is empty"),
        (f"1,-Infinity,2,3\n{CLEAN}", "row 1, column 2 is '-Infinity'"),
        (f"#N/A,1,2,3\n{CLEAN}", "row 1, column 1 is '#N/A'"),
        (f"1,2\n{CLEAN}", "row 1, column 3 is empty"),
        (f"{CLEAN}1,2,3,4,5\n{CLEAN}", "row 3 has 5 cells"),
        (f"{GERMAN}0.5;1;2;3\n", "row 3, column 1 is '0.5', but other numbers have ','"),
        ('"1,234",2,3,4\n', "row 1 holds '1,234', whose ',' may be a decimal mark"),
        ("1.234;2;3;4\n", "row 1 holds '1.234', whose '.' may be a decimal mark"),
        ("1,2,3\n4,5,6\n7,8,9\n1,2,3\n", "row 1 has 3 numbers"),
        ("0.5,1\n2,3\n4,5\n", "ends in a part of a sample, from row 3"),
        ("a,b,c,label\n0.5,1,2,1\n", "row 2 has 3 numbers"),
        ("0,1,1,0,1\n1,0,0,1,0\n", "--label-column"),
        ("1e99,1,2,3\n", "row 1 holds 1e+99, which is not a valid float32"),
        ("a,b,c,d\n", "no rows of numbers"),
    ],
)
def test_what_is_ambiguous_or_spoilt_is_named_with_its_row(text, words):
    assert words in refusal(input=table(text))


def test_a_comma_in_a_single_column_needs_a_header_to_be_a_decimal_mark():
    one = model_with((1, 1), (1, 1))
    assert rows_of(load(one, input=table("angle\n0,5\n1,25\n"))) == [[0.5], [1.25]]
    assert rows_of(load(one, input=table("0,5\n3\n"))) == [[0.5], [3]]
    assert "may be two numbers" in refusal(one, input=table("0,5\n1,25\n"))
    assert "row 2" in refusal(one, input=table("angle\nabout 0.5\n1.25\n2.5\n"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Label,a,b,c,d\n2,0.5,-1.25,1234.5,4\n0,0.125,2,-3,0.75\n", {}),
        ("a,b,c,d,y\n0.5,-1.25,1234.5,4,2\n0.125,2,-3,0.75,0\n", {}),
        ("0.5,-1.25,1234.5,4,2\n0.125,2,-3,0.75,0\n", {}),
        ("0.5,-1.25,2,1234.5,4\n0.125,2,0,-3,0.75\n", {"label_column": "3"}),
        ("a,b,kind,c,d\n0.5,-1.25,2,1234.5,4\n0.125,2,0,-3,0.75\n", {"label_column": "Kind"}),
        ("0.5,-1.25,1234.5,4,wave\n0.125,2,-3,0.75,up\n", {"classes": "up,down,wave"}),
        ("class,a,b,c,d\n2,0.5,-1.25,1234.5,4\n0,0.125,2,-3,0.75\n", {"labels": "in.csv"}),
    ],
)
def test_a_label_column_is_set_aside_and_used(text, options):
    dataset = load(input=table(text), **options)
    assert (rows_of(dataset), classes_of(dataset)) == (ROWS, [2, 0])


def test_a_guess_at_a_column_or_a_header_is_a_doubt():
    (doubt,) = load(input=table("0.5,1,2,3,2\n0.5,1,2,3,0\n")).doubts
    assert "column 5 was taken for the labels" in doubt
    dataset = load(input=table("0,1,2,3\n4,5,6,7\n"))
    assert len(dataset.inputs) == 2
    assert "taken as data" in dataset.doubts[0]


def test_a_recording_has_a_row_for_each_time_step():
    steps = model_with((1, 2, 3))
    text = "time,x,y,z,label\n0,1,2,3,1\n1,4,5,6,1\n2,7,8,9,0\n3,1,2,3,0\n"
    dataset = load(steps, input=table(text))
    assert rows_of(dataset) == [[1, 2, 3, 4, 5, 6], [7, 8, 9, 1, 2, 3]]
    assert classes_of(dataset) == [1, 0]
    assert "part of a sample, from row 6" in refusal(steps, input=table(f"{text}4,1,2,3,0\n"))
    assert "row 3 has a different label" in refusal(steps, input=table(text.replace("6,1", "6,0")))


def test_columns_follow_the_names_of_several_inputs():
    two = model_with([(1, 1), (1, 2)], names=["speed", "tilt"])
    (sample,) = load(two, input=table("tilt0,tilt1,speed\n1,2,3\n")).inputs
    assert [each.tolist() for each in sample] == [[[3]], [[1, 2]]]


def test_too_many_rows_are_refused_before_they_are_read():
    Path("long.csv").write_text("1,2,3,4\n" * 1_000_200 + "not,even,a,number\n")
    assert "more than 1,000,000 samples" in refusal(input="long.csv")


def test_long_tables_are_read_in_blocks_that_join_up():
    values = np.arange(24_000, dtype=np.float32).reshape(-1, 4) + 0.5
    np.savetxt("in.txt", values)
    dataset = load(input="in.txt")
    assert rows_of(dataset) == values.tolist()
    assert dataset.inputs.place(5999) == "row 6000"


@pytest.mark.parametrize("shape", [(1, 3, 2), (1, 6)])
@pytest.mark.parametrize("end", ["\n", "\n\n"])
def test_a_sample_never_spans_a_blank_line(shape, end):
    def blocks(*heights):
        return table("".join(f"0.5,2{end}" * height + end for height in heights))

    model, lines = model_with(shape), len(end)
    assert len(load(model, input=blocks(3, 3)).inputs) == 2
    assert "block of 4 rows from row 1," in refusal(model, input=blocks(4, 2))
    assert f"block of 2 rows from row {1 + 4 * lines}," in refusal(model, input=blocks(3, 2, 4))
    assert len(load(model, input=table("0.5,2\n\n" * 6)).inputs) == 2


@pytest.mark.parametrize(("name", "caption"), [("Nr", "Mittelwert"), ("time", "合計"), ("id", "")])
def test_a_row_with_no_number_of_its_own_is_left_out_as_totals(name, caption):
    text = f"{name},a,b,c,d\n1,0.5,-1.25,1234.5,4\n2,0.125,2,-3,0.75\n3,1,1,1,1\n4,1,1,1,1\n"
    dataset = load(input=table(f"{text}{caption},9,9,9,9\n"))
    assert rows_of(dataset) == [*ROWS, [1] * 4, [1] * 4]
    assert f"Row 6 of in.csv has '{caption}'" in dataset.doubts[0]
    assert len(load(input=table(f"{text}4b,9,9,9,9\n")).inputs) == 5


def test_the_files_of_a_folder_must_have_their_columns_in_one_order():
    Path("set").mkdir()
    table(f"a,b,c,d\n{CLEAN}", name="set/1.csv"), table(f"a,b,c,d\n{CLEAN}", name="set/2.csv")
    assert rows_of(load(input="set")) == ROWS * 2
    table(f"d,b,c,a\n{CLEAN}", name="set/3.csv")
    assert "3.csv has the same columns as set/1.csv in another order" in refusal(input="set")


@pytest.mark.parametrize("values", [[0, 0.5, 1.5], [0, 3, 7]])
def test_a_zero_that_may_head_an_unnamed_series_is_kept_and_named(values):
    one, lines = model_with((1, 1), (1, 1)), "\n".join(map(str, values))
    dataset = load(one, input=table(lines))
    assert rows_of(dataset) == [[each] for each in values]
    assert "Row 1 of in.csv may be the header that pandas gives" in dataset.doubts[0]
    for others in ({"labels": [0.5, 1]}, {"expected": np.zeros(2)}):
        assert "was taken as data" in refusal(one, input="in.csv", **others)
    assert not load(one, input=np.zeros(3), expected="in.csv", labels="in.csv").doubts
    assert not load(one, input=table(f"x\n{lines}")).doubts


@pytest.mark.parametrize("values", [[0, 0.5, 1.5, 2], [0, 3, 7, 1]])
def test_the_length_of_a_recording_shows_whether_a_zero_heads_it(values):
    lines = "\n".join(map(str, values))
    bare, headed = load(input=table(lines)), load(input=table(f"0\n{lines}"))
    assert rows_of(bare) == rows_of(headed) == [values]
    assert not bare.doubts
    assert "taken as a header" in headed.doubts[0]


def test_a_row_of_numbers_that_is_taken_as_a_header_for_its_label_is_a_doubt():
    dataset = load(input=table("400,450,500,550,target\n0.5,1,2,3,a\n0.5,1,2,3,b\n0.5,1,2,3,c\n"))
    assert classes_of(dataset) == [0, 1, 2]
    assert "taken as a header since it has 'target'" in dataset.doubts[0]


def test_a_spoilt_first_sample_is_never_dropped_in_silence():
    one = model_with((1, 1))
    for text in ("angle,label\n,0\n5,1\n7,2\n", "\n,0\n0.5,1\n1.5,2\n"):
        assert "row 2, column 1" in refusal(one, input=table(text), label_column="2")
    assert rows_of(load(one, input=table(",0\n0,0.5\n1,2.0\n"))) == [[0.5], [2]]
    (doubt,) = load(one, input=table("angle\nabout 0\n0.5\n1.5\n")).doubts
    assert "Row 2 of in.csv has 'about 0', and was taken as a header" in doubt
    assert not load(one, input=table("x1\n0.5\n1.5\n")).doubts


def test_a_surplus_column_beside_the_labels_is_to_be_removed():
    name = table("a,b,c,d,label,prediction\n0.5,1,2,3,1,1\n")
    message = refusal(input=name, label_column="label")
    assert "removing the columns" in message
    assert "--label-column" not in message


def with_columns(**columns):
    rows = zip(*columns.values(), strict=True)
    return table("\n".join(",".join(map(str, row)) for row in [columns, *rows]))


A, B, C = [0.5, 0.25, 2.5, 1.5, 0.75], [7, 3, 9, 2, 8], [1.25, -2, 0, 4, -1]
FED = [list(row) for row in zip(A, B, C, A, strict=True)]


@pytest.mark.parametrize("name", ["NO", "id", "t", "sample", "target", "y"])
def test_a_name_alone_never_drops_a_column(name):
    dataset = load(input=with_columns(time=range(0, 50, 10), a=A, **{name: B}, c=C, d=A))
    assert (rows_of(dataset), dataset.doubts) == (FED, ())


def test_a_shuffled_id_or_time_is_left_out_only_to_fit_and_is_named():
    for name, values in (("id", B), ("timestamp", A)):
        dataset = load(input=with_columns(**{name: values}, a=A, b=B, c=C, d=A))
        assert rows_of(dataset) == FED
        assert f"column 1 ({name}) was left out. To be sure, give --columns a" in dataset.doubts[0]
    assert "--columns" in refusal(input=with_columns(NO=A, a=A, b=B, c=C, d=A))


@pytest.mark.parametrize(
    "columns",
    [
        {"first": [0, 1, 2, 1, 0], "a": A, "b": C, "c": A, "last": [2, 0, 0, 1, 1]},
        {"time": [0, 5, 10, 15, 20], "NO": [3, 8, 9, 14, 30], "a": A, "b": C, "c": A},
    ],
)
def test_where_two_readings_fit_the_flags_for_each_are_given_and_work(columns):
    message = refusal(input=with_columns(**columns))
    assert "fits the model in 2 ways" in message
    fed = []
    for flags in message.partition("; give ")[2].rstrip(".").split(" or "):
        _, names, *label = shlex.split(flags)
        dataset = load(input="in.csv", columns=names.split(","), label_column=(label or [None])[-1])
        fed.append(rows_of(dataset))
        assert fed[-1] == np.transpose([columns[name] for name in names.split(",")]).tolist()
        assert not dataset.doubts
    assert fed[0] != fed[1]


def test_a_column_that_may_be_the_labels_or_the_values_is_a_doubt():
    dataset = load(model_with((1, 1), (1, 1)), input=with_columns(t=[0, 0.5, 1, 1.5, 2], y=A))
    assert "also fits --columns t --label-column 2" in dataset.doubts[0]


def test_columns_are_chosen_by_name_number_or_range_in_any_order():
    name = with_columns(id=range(5), d=A, a=A, b=B, c=C, spare=C, label=[0, 1, 2, 1, 0])
    for columns in (("a", "B", "c", "d"), ("3", "4", "5", "2"), ("a..c", "d")):
        dataset = load(input=name, columns=columns)
        assert (rows_of(dataset), classes_of(dataset)) == (FED, [0, 1, 2, 1, 0])
    assert rows_of(load(input=name, columns=("id", "label", "b", "b")))[4] == [4, 0, 8, 8]
    assert "'spare'" in refusal(input=name, columns=("a", "b", "c", "sparse"))
    assert "is not a table" in refusal(input=np.zeros(4), columns=("a",))


@pytest.mark.parametrize("labels", [["#1", "b", "c"], ["#1", "#2", "#3"], ["mean", "sum", "total"]])
def test_a_name_alone_never_drops_a_row(labels):
    rows = "".join(f"{label},0.5,1,2,3\n" for label in labels * 2)
    assert classes_of(load(input=table(f"label,a,b,c,d\n{rows}"))) == [0, 1, 2] * 2


def test_every_row_that_is_left_out_is_counted():
    text = f"a,b,c,d\n{CLEAN},,,\n# 9,9,9,9\n,,,\na,b,c,d\n{CLEAN}Total,1,1,1\n"
    dataset = load(input=table(text))
    assert rows_of(dataset) == ROWS * 2
    for words in ("2 empty rows", "1 comment", "1 repeated header", "1 total"):
        assert f"{words} left out" in dataset.account[0]
    assert "row 4 of in.csv, row 6 of in.csv" in dataset.account[0]
    assert "of in.csv is empty" in dataset.doubts[0]
    assert not load(input=table(f"{CLEAN},,,\n")).doubts


def test_the_arduino_monitor_s_timestamps_are_not_data():
    lines = ["ax,ay", "0.5,-1.25", "1234.5,4", "", "0.125,2", "-3,0.75"]
    text = "".join(f"12:34:0{at}.789 -> {line}\r\n" for at, line in enumerate(lines))
    assert rows_of(load(input=table(text))) == ROWS


def test_a_recording_is_cut_into_windows_for_a_flat_tensor():
    text = "time,x,y\n0,0.5,-1.25\n10,1234.5,4\n20,0.125,2\n30,-3,0.75\n"
    assert rows_of(load(input=table(text))) == ROWS
    transposed = table("1,2\n" * 6)
    assert "block of 6 rows" in refusal(model_with((1, 2, 3)), input=transposed)


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
@pytest.mark.parametrize("role", ["input", "labels"])
def test_a_table_far_wider_than_the_model_is_refused_before_it_is_parsed(delimiter, role):
    wide = table(delimiter.join(["0"] * 20_000) + "\n")
    assert "over the limit of 10,004 columns" in refusal(**{"input": np.zeros(4), role: wide})


@pytest.mark.parametrize(
    ("name", "values"),
    [("id", [5] * 4 + [2] * 4), ("index", np.arange(8) / 8), ("time", [0, 1, 2, 3] * 2)],
)
def test_a_recording_s_own_number_or_clock_is_not_cut_into_its_windows(name, values):
    dataset = load(
        model_with((1, 12)),
        input=with_columns(**{name: values}, x=A[:4] * 2, y=C[:4] * 2, z=B[:4] * 2),
    )
    assert rows_of(dataset) == [np.transpose([A[:4], C[:4], B[:4]]).ravel().tolist()] * 2


def test_a_clock_with_no_known_name_is_a_doubt_in_a_recording():
    name = with_columns(Zeit=range(0, 120, 20), x=[3, 1, 4, 1, 5, 0], y=[2, 7, 1, 8, 2, 8])
    assert "(Zeit) counts upwards" in load(model_with((1, 6)), input=name).doubts[0]
    assert not load(model_with((1, 6)), input=name, columns=("x", "y")).doubts


def test_a_class_called_hash_is_no_comment():
    keys = table("#,0.5,1,2,3\n*,0.5,1,2,3\n# a note\n#\n0,0.5,1,2,3\n#,0.5,1,2,3\nA,0.5,1,2,3\n")
    dataset = load(model_with(outputs=(1, 4)), input=keys, classes="#,*,0,A")
    assert classes_of(dataset) == [0, 1, 2, 0, 3]
    assert "2 comments left out" in dataset.account[0]
    digits = table("label,a,b,c,d\n" + "".join(f"{key},0.5,1,2,3\n" for key in "7#877"))
    assert classes_of(load(input=digits, classes="#,7,8")) == [1, 0, 2, 1, 1]


@pytest.mark.parametrize(
    "comment", ["a b c d", "1 2 4", "my data", "my own data", "all of it is mine"]
)
def test_a_hash_above_spaces_names_no_column(comment):
    assert rows_of(load(input=table(f"# {comment}\n" + CLEAN.replace(",", " ")))) == ROWS


def test_the_header_of_numpy_savetxt_names_the_labels():
    np.savetxt("in.txt", np.column_stack([ROWS, [2, 0]]), header="a b c d label")
    dataset = load(input="in.txt")
    assert (rows_of(dataset), classes_of(dataset), dataset.doubts) == (ROWS, [2, 0], ())


def test_names_such_as_e1_are_no_numbers():
    assert rows_of(load(input=table(f"E1,E2,E3,E4\n{CLEAN}"))) == ROWS


def test_quotes_are_no_part_of_cells_between_spaces():
    text = '"a" "b" "c" "d" "label"\n"1" 0.5 -1.25 1234.5 4 "lie down"\n"2" 0.125 2 -3 0.75 "up"\n'
    dataset = load(input=table(text), classes="up,wave,lie down")
    assert (rows_of(dataset), classes_of(dataset)) == (ROWS, [2, 0])


@pytest.mark.parametrize("row", ["[0.5, 1.5, 2.5, 3.5]", "0.5g,1.5g,2.5,3.5"])
def test_numbers_with_a_bracket_or_a_unit_are_not_left_out_in_silence(row):
    path = table(f"{row}\n" * 8)
    (doubt,) = load(input=path).doubts
    assert f"column 1 has text such as '{row.partition(',')[0]}', and was left out" in doubt
    assert load(input=path, columns=("3",)).doubts == ()


def test_percentages_are_called_text():
    assert "text in column 1 (a)" in refusal(input=table("a,b,label\n50%,2.5%,1\n10%,7%,0\n"))


def test_a_class_among_the_values_of_a_recording_is_doubted():
    model = model_with(inputs=(1, 12))
    path = table("ax,ay,az,gesture\n" + "".join(f"0.5,1.5,2.5,{n // 4}\n" for n in range(12)))
    (doubt,) = load(model, input=path).doubts
    assert "give --columns ax,ay,az --label-column 4" in doubt
    dataset = load(model, input=path, columns=("ax", "ay", "az"), label_column="4")
    assert (classes_of(dataset), dataset.doubts) == ([0, 1, 2], ())
    assert load(model_with(inputs=(1, 3, 4)), input=path).doubts == ()


def test_commas_that_may_group_thousands_among_semicolons_are_doubted():
    (doubt,) = load(input=table("1,032;798;54;7\n640;1,200;3;9\n")).doubts
    assert "row 1 holds '1,032', whose ',' may group thousands" in doubt
    assert load(input=table("1,032;7,980;5;7\n6,400;1,200;3;9\n")).doubts == ()


def named_row(names):
    """A table of one sample, whose values are the positions of their columns."""
    return table(",".join(names) + "\n" + ",".join(f"{at}.5" for at in range(len(names))) + "\n")


def order_fed(shape, names, **options):
    dataset = load(model_with(shape), input=named_row(names), **options)
    return [int(value) for value in rows_of(dataset)[0]], dataset


@pytest.mark.parametrize(
    "spelling",
    ["{c}{t}", "{c}_{t}", "acc_{c}_{t}", "t{t}_{c}", "{t}_{c}", "{c}[{t}]", "{c}.{t}", "a{c}",
     "ch{n}_t{t}", "t{t}_ch{n}", "imu1_{c}{t}", "{c}_{t:02}"],
)  # fmt: skip
@pytest.mark.parametrize("shape", [(1, 12, 3), (1, 3, 12), (1, 12, 3, 1)])
def test_channels_reach_the_model_in_its_own_order_however_the_header_has_them(spelling, shape):
    names = np.array(
        [[spelling.format(c=c, n=n, t=t) for t in range(12)] for n, c in enumerate("xyz")]
    )
    wanted = (names if shape[1] == 3 else names.T).ravel().tolist()
    for written in (names.ravel().tolist(), names.T.ravel().tolist()):
        order, dataset = order_fed(shape, written)
        assert [written[at] for at in order] == wanted
        assert ("reordered" in dataset.account[0]) == (written != wanted)
        assert not dataset.doubts


def test_colour_planes_are_interleaved_for_an_image():
    names = [f"c{c}_row{y}_col{x}" for c in range(3) for y in range(4) for x in range(4)]
    assert order_fed((1, 4, 4, 3), names)[0] == np.arange(48).reshape(3, 16).T.ravel().tolist()


@pytest.mark.parametrize(
    ("shape", "names"),
    [
        ((1, 4, 3), [f"pixel{at}" for at in range(12)]),
        ((1, 4, 4, 1), [f"{y}x{x}" for y in range(4) for x in range(4)]),
        ((1, 4, 3), [f"r{y}c{x}" for y in range(4) for x in range(3)]),
        ((1, 12), [f"{c}{t}" for c in "xyz" for t in range(4)]),
        ((1, 3, 3), [f"{c}{t}" for t in range(3) for c in "xyz"]),
    ],
)
def test_a_header_that_shows_no_other_order_is_read_as_written(shape, names):
    order, dataset = order_fed(shape, names)
    assert (order, dataset.doubts) == (list(range(len(names))), ())


@pytest.mark.parametrize(
    ("shape", "steps", "options", "advice"),
    [
        ((1, 4, 3), range(4), {"columns": ("x0..z3",)}, "leave out --columns"),
        ((1, 3, 3), range(3), {}, "also fits x0, y0, z0, x1"),
        ((1, 3, 12), sorted(map(str, range(12))), {}, "sorted as text"),
        ((1, 3, 4), range(3, -1, -1), {}, "not numbered in rising order"),
    ],
)
def test_an_order_of_columns_that_may_be_wrong_is_kept_with_a_doubt(shape, steps, options, advice):
    order, dataset = order_fed(shape, [f"{c}{t}" for c in "xyz" for t in steps], **options)
    assert order == sorted(order)
    assert advice in dataset.doubts[0]


def test_a_recording_is_transposed_for_a_model_that_takes_channels_first():
    dataset = load(model_with((1, 2, 3)), input=table("x,y\n" + "5,2\n3,4\n1,6\n\n" * 2))
    assert rows_of(dataset) == [[5, 3, 1, 2, 4, 6]] * 2
    assert "transposed" in dataset.account[0]


def test_two_sensors_side_by_side_are_interleaved_with_each_other():
    names = [f"{sensor}_{c}{t}" for sensor in ("acc", "gyr") for t in range(3) for c in "xy"]
    order, dataset = order_fed((1, 3, 4), names)
    assert (order, dataset.doubts) == ([0, 1, 6, 7, 2, 3, 8, 9, 4, 5, 10, 11], ())


@pytest.mark.parametrize(
    ("shape", "header", "height", "is_transposed", "doubt"),
    [
        ((1, 2, 3, 3), "re,im\n", 9, True, None),
        ((1, 2, 3, 3), "", 9, True, "save each sample as one row"),
        ((1, 3, 3, 2), "", 2, True, "save each sample as one row"),
        ((1, 2, 3, 3), "", 3, False, "does not follow the shape"),
        ((1, 2, 3, 3), "", 6, False, None),
    ],
)
def test_rows_that_cut_across_an_image_are_transposed_or_doubted(
    shape, header, height, is_transposed, doubt
):
    rows = np.arange(18.5, 1, -1).reshape(height, -1)
    block = "".join(",".join(map(str, row)) + "\n" for row in rows) + "\n"
    dataset = load(model_with(shape), input=table(header + block * 2))
    assert rows_of(dataset)[0] == (rows.T if is_transposed else rows).ravel().tolist()
    assert [doubt in each for each in dataset.doubts] == ([True] if doubt else [])


@pytest.mark.parametrize(("row", "is_doubted"), [("0,20,0,20", True), ("0,20,20,0", False)])
def test_time_steps_under_a_header_of_channels_are_doubted(row, is_doubted):
    dataset = load(model_with((1, 2, 2)), input=table(f"x,x,y,y\n{row}\n.5,.1,.7,.2\n"))
    assert any("second header" in each for each in dataset.doubts) == is_doubted


@pytest.mark.parametrize(
    ("header", "is_doubted"), [("", True), ("sample1,sample2\n", True), ("x,y\n", False)]
)
def test_a_table_that_may_have_a_sample_in_each_column_is_doubted(header, is_doubted):
    doubts = load(input=table(header + "0.5,1.5\n" * 4)).doubts
    assert ["If each column is a sample" in each for each in doubts] == [True] * is_doubted
    assert not load(input=table(header + "0.5,1.5\n" * 6)).doubts


@pytest.mark.parametrize(("shape", "samples"), [((1, 4), 3), ((1, 4), 40), ((1, 6, 2), 6)])
def test_samples_in_columns_that_do_not_fit_are_refused_with_the_cause(shape, samples):
    model, row = model_with(shape), ",".join(["0.5"] * samples) + "\n"
    assert "transpose the table" in refusal(model, input=table(row * np.prod(shape)))
    assert "transpose" not in refusal(model, input=table(row * 5))
