"""CSV and LibSVM as people save them."""

import random

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import ndbridge as nb
from ndbridge.interop import strings
from support.converted import listed

PLAIN = "id,x,name\n1,0.5,é\n2,-1.25,b\n"
TABLE = {"id": [1, 2], "x": [0.5, -1.25], "name": ["é", "b"]}


@pytest.fixture
def read(tmp_path):
    def read(text, name="in.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        nb.convert(tmp_path / name, tmp_path / "out.safetensors", mode="overwrite", **options)
        return listed(nb.load(tmp_path / "out.safetensors"))

    return read


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        ("\ufeff" + PLAIN).encode("utf-16-be"),
        PLAIN.encode("utf-32"),
        '# a,"b","c\n' + PLAIN,
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.rstrip(),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", "   "),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\n", ",\n"),
        PLAIN + ",,\n,,\n",
        (PLAIN + ",,\n").replace(",", "\t").replace("\n", "\r\n"),
        PLAIN.replace("\n2", "\n# a, b, c\n2"),
        "sep=|\n" + PLAIN.replace(",", "|"),
        "Sales report\n\n" + PLAIN,
        "Sales, 2026\n" + PLAIN,
        "Sales report,,\n,,\n" + PLAIN,
        '# a "note, b, c\n' + PLAIN.replace("\n2", "\n\n#more\n  \n2") + "\n\n",
        '"id", "x", "name"\n"1", "0,5", "é"\n"2", "-1,25", "b"\n',
    ],
)
@pytest.mark.filterwarnings("ignore:the rows from line 4 on are empty")
def test_the_same_table(read, text):
    assert read(text) == TABLE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4.5\n", [[1, 2], [3, 4.5]]),
        ("Title\n 1 2.5\n 3\t4\n", [[1, 2.5], [3, 4]]),
        ("a,b\n1,\n,NA\n3,4\n", {"a": [1, None, 3], "b": [None, None, 4]}),
        ("1,x\n2,y\n", {"c0": [1, 2], "c1": ["x", "y"]}),
        (
            'n,t\n1,"a\r\n\n# b"\n2,""\n3,\n4,5" nail\n',
            {"n": [1, 2, 3, 4], "t": ["a\r\n\n# b", "", None, '5" nail']},
        ),
        ('n,a,b\n1,5" nail,"x\n# y"\n', {"n": [1], "a": ['5" nail'], "b": ["x\n# y"]}),
        ('n t\n1  "a  b\n c"\n2 d\n', {"n": [1, 2], "t": ["a  b\n c", "d"]}),
        ('n, a, b\n1, 5", "x, y"\n', {"n": [1], "a": ['5"'], "b": ["x, y"]}),
        ("colour,n\n#ff0000,1\n", {"colour": ["#ff0000"], "n": [1]}),
        (
            "zip,big,ok\n007,9007199254740993,TRUE\n",
            {"zip": ["007"], "big": [2**53 + 1], "ok": [True]},
        ),
        ("a,b\n0x1F,-0\nx,1\n", {"a": ["0x1F", "x"], "b": [-0.0, 1]}),
        ("n,t\n1,\ufeffa\n", {"n": [1], "t": ["\ufeffa"]}),
        ('n, t\n1, a\n2,"b, c"\n', {"n": [1, 2], "t": ["a", "b, c"]}),
        ("a;b\n1.234,5;2\n", {"a": [1234.5], "b": [2]}),
        ("Sizes,,\n,,\n1,2,3\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("a,,3\nb,1,2\n", {"c0": ["a", "b"], "c1": [None, 1], "c2": [3, 2]}),
        ("a,b\n1,2\n,\n3,4\n", {"a": [1, None, 3], "b": [2, None, 4]}),
        ("a;b\n1\u00a0234,5;12\u202f345\u202f678\n", {"a": [1234.5], "b": [12345678]}),
        ("1\u00a0234,2\n3,4\n", [[1234, 2], [3, 4]]),
        ('"a" "b"\n"ann" 1.5 2\n', {"c0": ["ann"], "a": [1.5], "b": [2]}),
        ('"height"\n"ann",170\n', {"c0": ["ann"], "height": [170]}),
        ("n,t\n1,'-1'\n2,\"'=A1\"\n", {"n": [1, 2], "t": ["'-1'", "'=A1"]}),
        (
            'n,t\n1,"3\\" nail"\n2,C:\\\\x\n3,"a\\\\b,\\c\n\\""\n',
            {"n": [1, 2, 3], "t": ['3" nail', "C:\\\\x", 'a\\b,\\c\n"']},
        ),
        ('n,t\n1,"C:\\"\n2,"a\\""\nb"\n', {"n": [1, 2], "t": ["C:\\", 'a\\"\nb']}),
        ('n\tt\n1\t{"a":"\\"","b":1}\n', {"n": [1], "t": ['{"a":"\\"","b":1}']}),
        ("n,big\n-1,18446744073709551615\n", {"n": [-1], "big": [2**64 - 1]}),
        ("v[0],v[1],v[2]\n1,0.5,2\n", {"v": [[1, 0.5, 2]]}),
        ("y,v[0],v[1]\n1,2,3\n", {"y": [1], "v": [[2, 3]]}),
        ("-0.5,1.5 2.5\n0.5,3.5 4.5\n", {"c0": [-0.5, 0.5], "c1": [[1.5, 2.5], [3.5, 4.5]]}),
    ],
)
def test_values(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("a;b\n1,234;2\n", "line 2.*'1,234'.*decimal=", {"decimal": "."}, {"a": [1234], "b": [2]}),
        ("a;b\n1.234;2\n", "line 2.*decimal=", {"decimal": ","}, {"a": [1234], "b": [2]}),
        ("a,b\nc,d\n", "header=", {"header": True}, {"a": ["c"], "b": ["d"]}),
        ("0,1,2\n0.5,1.5,2\n", "header=", {"header": False}, [[0, 1, 2], [0.5, 1.5, 2]]),
        ("x\n1,5\n2,5\n", "delimiter=", {"delimiter": ";"}, {"x": [1.5, 2.5]}),
        ("1,5 2,5\n", "delimiter=", {"delimiter": " "}, [[1.5, 2.5]]),
        (
            "a,b\n1,2,3\n4,5,6\n",
            "line 1 has 2.*skip_rows=",
            {"skip_rows": 1},
            [[1, 2, 3], [4, 5, 6]],
        ),
        ("x\n1\n\n2\n", "line 3.*blank_lines=", {"blank_lines": "null"}, {"x": [1, None, 2]}),
        ("x\n1\n?\n2\n", r"column 'x': line 3.*'\?'.*nulls=", {"nulls": "?"}, {"x": [1, None, 2]}),
        ("x\n1\n2a\n3\n", '"text"', {"dtypes": {"x": "text"}}, {"x": ["1", "2a", "3"]}),
        (
            "x\n0.5\n9007199254740993\n",
            "line 3.*round",
            {"dtypes": {"x": "float64"}},
            {"x": [0.5, 2.0**53]},
        ),
        (
            "t,n\na,4\n# 8 screws,7\n",
            "line 3 starts with #.*comments=",
            {"comments": False},
            {"t": ["a", "# 8 screws"], "n": [4, 7]},
        ),
        ("# 8 screws,7\na,4\n", "line 1.*comments=", {"comments": True}, {"c0": ["a"], "c1": [4]}),
        ("h\nann,170\n", "header=True", {"header": True}, {"c0": ["ann"], "h": [170]}),
        ("Sizes,\n1,2\n", "title.*header=", {"header": False}, [[1, 2]]),
        (
            'n,t\n1,"a\\"b"\n2,"c""d"\n',
            "escape=",
            {"escape": "\\"},
            {"n": [1, 2], "t": ['a"b', 'c"d']},
        ),
        (
            "x,y\n1,2\n2a,3\n3,4\n",
            "column 'x'",
            {"columns": ["y"]},
            {"y": [2, 3, 4]},
        ),
        (PLAIN.encode("cp1252"), "not text in utf-8.*encoding=", {"encoding": "cp1252"}, TABLE),
        (PLAIN.encode("utf-16-le"), "encoding=", {"encoding": "utf-16-le"}, TABLE),
        (
            "中,x\n1,2\n".encode("utf-16-be"),
            "encoding=",
            {"encoding": "utf-16-be"},
            {"中": [1], "x": [2]},
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, text, message, options, expected):
    with pytest.raises(nb.Error, match=message):
        read(text)
    assert read(text, **options) == expected


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.csv", "a,b\n1,2\n\n3\n4,5\n", "line 4: expected 2 cells, found 1"),
        ("x.csv", 'a,b\n1,2\n3,"4\n', "line 3: a quote is never closed"),
        ("x.csv", "a\n1e999\n", "line 2"),
        ("x.csv", "a,a\n1,2\n", "used twice"),
        ("x.csv", "", "no rows"),
        ("x.libsvm", "# note\ncat 2:2.5\n", "line 2: expected a numeric label, found 'cat'"),
        ("x.libsvm", "1 1:1\n1 5:1 2:1\n", "line 2: indices must rise"),
        ("x.libsvm", "1 1:1\n1 2:x\n", "line 2: expected a value"),
        ("x.libsvm", "1 1:1\n1 2\n", "line 2: expected index:value"),
        ("x.json", '{"a": 1}', "no known magic number or extension; give format="),
        ("x.TXT", "1 1:1\n0 2:1\n", 'may be LibSVM; give format="libsvm"'),
    ],
)
def test_errors_name_the_line(read, name, text, message):
    with pytest.raises(nb.Error, match=message):
        read(text, name)


@pytest.mark.parametrize("name", ["x.txt", "0.part", "x.csv-00000-of-00002"])
def test_extensions_of_csv(read, name):
    assert read(PLAIN, name) == TABLE


def test_a_byte_order_mark_wins(read):
    assert read(PLAIN.encode("utf-8-sig"), encoding="cp1252") == TABLE


def test_a_large_file_is_typed_by_its_last_row_and_errors_name_it(read):
    rows = "n,code,t\n" + f"1,2,{'x' * 500}\n" * 10_000
    found = read(rows + "0.5,007,y\n", columns=["n", "code"])
    assert found == {"n": [1.0] * 10_000 + [0.5], "code": ["2"] * 10_000 + ["007"]}
    with pytest.raises(nb.Error, match="line 10002: expected 3 cells, found 2"):
        read(rows + "1,2\n")


def test_a_wide_file_with_quotes_and_nulls(read):
    names = ",".join(f"x[{i}]" for i in range(2000))
    text = f't,{names}\n"a,\n""b"{",1" * 2000}\n{",2" * 2000}\n'
    assert read(text) == {"t": ['a,\n"b', None], "x": [[1] * 2000, [2] * 2000]}


def test_an_unknown_encoding(read):
    with pytest.raises(nb.Error, match="no known encoding"):
        read(PLAIN, encoding="rot13")


def test_chunk_boundaries_change_nothing(read, monkeypatch):
    text = "n,t\n" + "".join(f'{n},"é\n{n}"\r\n' for n in range(200)) + "0.5,x"
    monkeypatch.setattr(strings, "CHUNK_BYTES", 61)
    assert read(text) == {"n": [*range(200), 0.5], "t": [*(f"é\n{n}" for n in range(200)), "x"]}
    assert read("1 1:1\n" * 50 + "2 3:5", "x.libsvm")["features"][-2:] == [[1, 0, 0], [0, 0, 5]]


def test_text_stays_text_in_a_spreadsheet(read, tmp_path):
    table = {"=name": ["=1+1", "'@x", "-", "it's"], "n": [-1.0, 2.0, 3.0, 4.0]}
    nb.write(table, tmp_path / "ds")
    nb.convert(tmp_path / "ds", tmp_path / "x.csv")
    written = (tmp_path / "x.csv").read_text()
    assert written.splitlines()[:3] == ['"\'=name","n"', '"\'=1+1",-1.0', "\"''@x\",2.0"]
    assert read(written) == table


def test_empty_rows_at_the_end_are_left_out_with_a_warning_unless_they_are_ours(read, tmp_path):
    with pytest.warns(UserWarning, match='line 2 on.*blank_lines="null"'):
        assert read("1,2\n,\n") == [[1, 2]]
    nulls = {"c0": [1, None], "c1": [2, None]}
    assert read("1,2\n,\n", blank_lines="null") == read('"c0","c1"\n1,2\n,\n') == nulls
    assert read("1,2\n,\n3,4\n", blank_lines="skip") == [[1, 2], [3, 4]]
    for value in (nulls, nb.Masked(np.array([[1, 2], [0, 0]]), [True, False])):
        if isinstance(value, dict):
            nb.write(value, source := tmp_path / "ds")
        else:
            nb.save(source := tmp_path / "x.safetensors", value)
        nb.convert(source, tmp_path / "x.csv", mode="overwrite")
        assert read((tmp_path / "x.csv").read_bytes()) == nulls


@pytest.mark.parametrize("delimiter", [",", " ", "\t"])
def test_the_header_of_savetxt(read, tmp_path, delimiter):
    header = f"made by a test\na{delimiter}b"
    np.savetxt(tmp_path / "x", [[1, 2], [3, 4]], delimiter=delimiter, header=header)
    assert read((tmp_path / "x").read_bytes(), header=True) == {"a": [1, 3], "b": [2, 4]}
    assert read((tmp_path / "x").read_bytes()) == [[1, 2], [3, 4]]


def test_names_above_numbers_that_are_not_laid_out_as_they_are(read):
    with pytest.raises(nb.Error, match=r"names may be in the comment '# a,b'.*header=False"):
        read("# a,b\n1 2\n3 4\n", header=True)
    assert read("# a, b\n1 2\n3 4\n", header=True) == {"a": [1, 3], "b": [2, 4]}


def test_a_quote_that_may_be_our_mark_needs_the_option(read):
    with pytest.raises(nb.Error, match="escape_formulas=True"):
        read(text := '"n","t"\n1,"\'-1\'"\n')
    assert read(text, escape_formulas=False)["t"] == ["'-1'"]


def test_any_text_of_ours_comes_back(read, tmp_path):
    rng = random.Random(0)
    for case in range(60):
        texts = [
            "x" + "".join(rng.choices('\\\\"",\n\r\'-# .', k=rng.randrange(6))) for _ in range(8)
        ]
        table = {"t": [text[case % 2 :] for text in texts] + ["word", None], "n": [*range(9), None]}
        nb.write(table, tmp_path / "ds", mode="overwrite")
        nb.convert(tmp_path / "ds", tmp_path / "x.csv", mode="overwrite")
        assert read((tmp_path / "x.csv").read_bytes(), escape_formulas=True) == table, case


@pytest.mark.parametrize("named", [False, True])
def test_wide_rows_over_many_chunks(read, monkeypatch, named):
    x = np.random.default_rng(0).integers(0, 9, (12, 20_000)) / 2
    names = [f"f{i}" if named else f"x[{i}]" for i in range(300 if named else 20_000)]
    rows = x[:, : len(names)].tolist()
    monkeypatch.setattr(strings, "CHUNK_BYTES", 3000)
    found = read("\n".join(",".join(map(str, row)) for row in [names, *rows]))
    assert found == (dict(zip(names, x.T.tolist(), strict=False)) if named else {"x": rows})


@pytest.mark.parametrize("name", ["x.csv", "x.libsvm"])
def test_a_line_past_the_limit(read, name):
    with pytest.raises(nb.Error, match="line 2 is longer than the limit of 67,108,864"):
        read(b"1\n" + b"1" * (strings.MAX_LINE + 1), name)


def test_an_option_of_another_format_is_not_passed_over(read):
    with pytest.raises(nb.Error, match="weights= has no effect on reading csv"):
        read(PLAIN, weights=True)
    with pytest.raises(nb.Error, match="header= has no effect on reading libsvm"):
        read("1 1:1", "x.libsvm", header=True)
    with pytest.raises(nb.Error, match="escape_formulas= has no effect on reading libsvm"):
        read("1 1:1", "x.libsvm", escape_formulas=False)


def test_a_caller_with_no_options_is_sent_to_convert(tmp_path):
    (tmp_path / "x.csv").write_text("a,b\nc,d\n")
    with pytest.raises(nb.Error, match=r"header=\. Only convert takes"):
        nb.compare(tmp_path / "x.csv", {})


def test_libsvm_with_weights(read):
    text = "1:0.5 2:7\n0 1:1\n"
    with pytest.raises(nb.Error, match=r"line 1 may start with label:weight.*weights="):
        read(text, "x.libsvm")
    weighted = {"features": [[0, 7], [1, 0]], "label": [1, 0], "weight": [0.5, 1]}
    assert read(text, "x.libsvm", weights=True) == weighted
    assert read(text, "x.libsvm", weights=False)["features"] == [[0.5, 7], [1, 0]]


def test_libsvm(read):
    text = "# head\r\n+1 qid:7 3:2.5 \t 4:0 # note\r\n\r\n-1 qid:8\r\n".encode("utf-16")
    assert read(text, "x.libsvm") == {
        "features": [[0, 0, 2.5, 0], [0] * 4],
        "label": [1, -1],
        "qid": [7, 8],
    }
    assert read("1,0 0:1\n 1:2\n", "x.libsvm", index_base=0) == {
        "features": [[1, 0], [0, 2]],
        "label": [[1, 0], []],
    }
    assert read("1 1:1\n", "x.libsvm", index_base=0, shapes={"features": 3})["features"] == [
        [0, 1, 0]
    ]
    with pytest.raises(nb.Error, match="give index_base=0"):
        read("1 1:1\n1 0:1\n", "x.libsvm")
    with pytest.raises(nb.Error, match="line 1: index 9 is outside 1 to 3"):
        read("1 9:1\n", "x.libsvm", shapes={"features": 3})


def test_scikit_learn_reads_ours_and_we_read_its(read, tmp_path):
    rng = np.random.default_rng(0)
    table = {
        "features": rng.normal(size=(9, 4)) * (rng.random((9, 4)) < 0.6),
        "label": rng.random(9),
    }
    nb.save(tmp_path / "x.safetensors", table)
    nb.convert(tmp_path / "x.safetensors", tmp_path / "x.libsvm")
    features, labels = load_svmlight_file(tmp_path / "x.libsvm", zero_based=False)
    assert listed({"features": features, "label": labels}) == listed(table)
    dump_svmlight_file(np.eye(2), [3, 4], str(tmp_path / "theirs"), comment="by scikit-learn")
    assert read((tmp_path / "theirs").read_bytes(), "x", format="libsvm", index_base=0) == {
        "features": [[1, 0], [0, 1]],
        "label": [3, 4],
    }
