"""Files as people save them give the model that a frame does, or a message naming the cause."""

import csv
import datetime as dt
import gzip
import re
import unicodedata
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sapwood
from sapwood.files._raw_table import connect
from sapwood.interop import to_json
from support import cases, saved_bytes

TRAIN = "train -t spend -o m -m cart --holdout 0 -q"


def text_of(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def with_line(frame, number, line):
    lines = text_of(frame).split("\n")
    return "\n".join([*lines[: number - 1], line, *lines[number - 1 :]])


def with_cell(frame, column, line, cell):
    frame = frame.astype({column: object})
    frame.loc[line - 2, column] = cell
    return text_of(frame)


def grouped(frame, marks):
    prices = [f"{price:,}".translate(str.maketrans(",.", marks)) for price in frame["price"]]
    return text_of(frame.assign(price=prices), sep=";", decimal=marks[1])


def write(text, name="a.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def assert_is_model_of(frame, keeps_date_order=False, **settings):
    X, y = frame.drop(columns="spend"), frame["spend"]
    model = sapwood.DecisionTreeRegressor(**settings).fit(X, y)
    if keeps_date_order:  # which is one more byte, for reading such dates at prediction
        assert to_json(sapwood.load("m")) == to_json(model)
        assert len(Path("m").read_bytes()) == len(saved_bytes(model)) + 1
    else:
        assert Path("m").read_bytes() == saved_bytes(model)
    return model.predict(X).tolist()


SAME = {
    "plain": (text_of, ""),
    "semicolons": (lambda x: text_of(x, sep=";"), ""),
    "tabs": (lambda x: text_of(x, sep="\t"), ""),
    "another separator": (lambda x: text_of(x, sep="^"), "--separator ^"),
    "all quoted": (lambda x: text_of(x, quoting=csv.QUOTE_ALL), ""),
    "byte-order mark and CRLF": (lambda x: "\ufeff" + text_of(x).replace("\n", "\r\n"), ""),
    "mixed line ends": (lambda x: text_of(x).replace("\n", "\r", 9).replace("\n", "\r\n", 9), ""),
    "cp1252": (lambda x: text_of(x).encode("cp1252"), "--encoding cp1252"),
    "utf-16": (lambda x: text_of(x, sep="\t").encode("utf-16"), "--encoding utf-16"),
    "decomposed accents": (lambda x: unicodedata.normalize("NFD", text_of(x)), ""),
    "title": (lambda x: "spend\n\n" + text_of(x), ""),
    "padded title": (lambda x: "Sales report,,,,,\n,,,,,\n" + text_of(x), ""),
    "group names": (lambda x: "Shop,Shop,Sale,Sale,Buyer,Buyer\n" + text_of(x), ""),
    "long preamble": (lambda x: 'a "note\n' * 80 + text_of(x), "--skip 80"),
    "line of spaces": (lambda x: with_line(x, 4, "   "), ""),
    "empty rows": (lambda x: with_line(x, 4, "\n,,,,,") + ",,,,,\n\n", ""),
    "separator at each end": (lambda x: text_of(x).replace("\n", ",\n"), ""),
    "separator after the header": (lambda x: text_of(x).replace("\n", ",\n", 1), ""),
    "separator after each row": (
        lambda x: text_of(x).replace("\n", ",\n").replace(",\n", "\n", 1),
        "",
    ),
    "index": (lambda x: x.to_csv(), ""),
    "spaces around cells": (lambda x: text_of(x).replace("Ayr", " Ayr ", 5), ""),
    "one word in capitals": (lambda x: text_of(x).replace("Ayr", "AYR", 1), ""),
    "flags in capitals": (lambda x: text_of(x).replace("True", "TRUE"), ""),
    "the minus sign of print": (lambda x: text_of(x).replace(",-", ",\u2212"), ""),
    "n/a": (lambda x: text_of(x, na_rep="n/a"), ""),
    "a code for missing": (lambda x: text_of(x, na_rep="-999"), "--missing -999"),
    "decimal commas": (lambda x: text_of(x, sep=";", decimal=","), "--decimal ,"),
    "decimal commas, a title and a line of spaces": (
        lambda x: "Sales\n" + text_of(x, sep=";", decimal=",") + "  \n",
        "--decimal ,",
    ),
    "thousands commas": (lambda x: grouped(x, ",."), "--decimal . --thousands ,"),
    "thousands points": (lambda x: grouped(x, ".,"), "--decimal , --thousands ."),
    **{
        style: (lambda x, style=style: text_of(x, date_format=style), "")
        for style in [
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y"),
            *("%B %d, %Y", "%d-%b-%y", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%S"),
        ]
    },
    "given date format": (lambda x: text_of(x, date_format="%j_%Y"), "--date-format %j_%Y"),
}


@cases(("spell", "options"), SAME)
def test_a_file_gives_the_model_and_the_predictions_of_its_frame(run, sales, spell, options):
    write(spell(sales))
    run(f"{TRAIN} a.csv {options}")
    has_two_readings = re.search(r"\b\d\d/\d\d/\d{4}", Path("a.csv").read_text("latin-1"))
    wanted = assert_is_model_of(sales, keeps_date_order=bool(has_two_readings))
    assert run(f"predict m a.csv {options}").table["prediction"].tolist() == wanted


REFUSED = {
    "a word among numbers": (
        lambda x: with_cell(x, "price", 90, "ask"),
        ["column 'price' of a.csv holds 'ask' in line 90", "--missing=ask", "--categorical price"],
    ),
    "decimal commas": (
        lambda x: text_of(x, sep=";", decimal=","),
        ["column 'price'", "column 'size'", "in line 2", "--decimal ','"],
    ),
    "thousands": (lambda x: with_cell(x, "price", 5, "1,234.5"), ["line 5", "--thousands ','"]),
    "either mark": (lambda x: with_cell(x, "price", 5, "1,234"), ["--decimal ',' or --thousands"]),
    "points among semicolons": (
        lambda _: "x;spend\n1.234;1\n987;2\n",
        ["'1.234' in line 2", "--thousands '.'"],
    ),
    "units": (lambda x: text_of(x.assign(price=x.price.map("{} kg".format))), ["kg' in line 2"]),
    "currency": (lambda x: text_of(x.assign(price=x.price.map("${}".format))), ["holds '$"]),
    "underscore": (lambda x: with_cell(x, "price", 5, "1_2"), ["'1_2' in line 5"]),
    "two signs": (lambda x: with_cell(x, "price", 5, "+-1"), ["'+-1' in line 5"]),
    "leading zeros": (
        lambda x: with_cell(x, "size", 7, "007"),
        ["'007' in line 7", "--categorical size", "--numeric size"],
    ),
    "a word among dates": (lambda x: with_cell(x, "day", 8, "soon"), ["'soon' in line 8"]),
    "no such date": (lambda x: with_cell(x, "day", 8, "2024-02-30"), ["-30' in line 8"]),
    "one zone": (lambda x: with_cell(x, "day", 8, "2024-02-03 10:00:00+02"), ["time zone"]),
    "either order": (
        lambda _: "day,spend\n01/01/2024,1\n01/02/2024,2\n",
        ["'01/02/2024' in line 3", "--date-format %d/%m/%Y or --date-format %m/%d/%Y"],
    ),
    "both orders": (lambda _: "day,spend\n13/01/2024,1\n01/13/2024,2\n", ["line 3"]),
    "short row": (lambda x: with_line(x, 6, "1,Ayr"), ["line 6 of a.csv has 2 cells"]),
    "long row": (lambda x: with_line(x, 6, "1,2,3,4,5,6,"), ["line 6 of a.csv has 7 cells"]),
    "long row far down": (
        lambda _: "x,spend\n" + "1,2\n" * 30_000 + "1,2,3,4,5\n",
        ["line 30002 of a.csv has"],
    ),
    "after blank lines and a quoted break": (
        lambda _: 'x,y,spend\n\n1,"a\n\nb",1\n\n2,c,2\n3,c,3\nfour,c,4\n',
        ["'four' in line 9"],
    ),
    "open quote": (lambda x: with_line(x, 6, '1,"Ayr,3,,,4'), ["line 6", "quotation mark"]),
    "row of units": (lambda x: with_line(x, 2, "m,,EUR,,,"), ["'EUR' in line 2"]),
    "totals": (lambda x: text_of(x) + ",Total,9,,,9\n", ["'Total' in line 122"]),
    "a name too few": (lambda _: "x,spend\n1,2,3\n4,5,6\n", ["line 2 of a.csv has 3 cells"]),
    "spaces between cells": (lambda _: "x spend\n1 2\n", ["--separator"]),
    "more decimal commas than separators": (
        lambda _: "x;spend\n1,5;2,5\n3,5;4,5\n",
        ["--separator"],
    ),
    "open quote among semicolons": (
        lambda _: 'x;y;spend\n1;a;2\n1;"a"b;2\n1;a;2\n',
        ["line 3", "quotation mark"],
    ),
    "one name twice": (lambda _: "x,x,spend\n1,2,3\n", ["2 columns named 'x'"]),
    "no header": (lambda x: text_of(x, header=False), ["--no-header"]),
    "only a header": (lambda x: text_of(x[:0]), ["no rows"]),
    "empty": (lambda _: "\n", ["a.csv is empty"]),
    "cp1252": (lambda x: text_of(x).encode("cp1252"), ["--encoding"]),
}


@cases(("spell", "words"), REFUSED)
def test_what_cannot_be_read_one_way_is_named(refusal, sales, spell, words):
    write(spell(sales))
    message = refusal(f"{TRAIN} a.csv")
    assert [word for word in words if word not in message] == [], message


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
def test_the_separator_is_found_although_cells_hold_other_separators(run, separator):
    tags = ["a;b;c", "a, b", "a|b", "a;b;c;d;e", "a, b, c, d"] * 3
    frame = pd.DataFrame({"tags": tags, "spend": np.arange(15) % 5 + 0.5})
    write(text_of(frame, sep=separator))
    run(f"{TRAIN} a.csv")
    assert_is_model_of(frame)


def test_skipped_lines_and_merged_spellings_get_a_note(run, sales):
    write("Report\n" + text_of(sales, na_rep="N/A").replace("Ayr", "ayr", 1))
    notes = run(f"{TRAIN} a.csv").err
    assert "the header of a.csv is in line 2" in notes
    assert "'N/A' in line 12, which counts as missing" in notes
    assert "which is read as 'Ayr'" in notes
    run(f"{TRAIN} a.csv --categorical town")
    assert "ayr" in run("inspect m").out


def test_a_column_is_read_as_the_kind_that_it_was_in_training(run, refusal):
    write("code,n,spend\n007,1,1.5\n7,1,2.5\nNA,1,3.5\n7,2,4.5\n")
    run(f"{TRAIN} a.csv --categorical code")
    write("N,CODE\n1,007\n1,7\n1,NA\n02,7\n")
    assert run("predict m a.csv --keep code").cells == [
        ["CODE", "prediction"],
        *(["007", "1.5"], ["7", "2.5"], ["NA", "3.5"], ["7", "4.5"]),
    ]
    write("n,code\nmany,7\n")
    assert "'many' in line 2" in refusal("predict m a.csv")
    write("n\n1\n")
    assert "The model needs 'code'" in refusal("predict m a.csv")


@pytest.mark.parametrize("options", ["-m cart", "--set n_estimators=3 --set early_stopping=true"])
def test_a_column_that_was_empty_in_training_may_hold_anything(run, sales, options):
    write(text_of(sales.assign(note=None)))
    later = sales.assign(note=["late", "01/02/2024", "1,5"] * 40)
    write(text_of(later), "b.csv")
    later.to_parquet("b.parquet")
    run(f"train a.csv -t spend -o m -q --valid b.csv {options}")
    wanted = run("predict m a.csv").out
    assert run("predict m b.csv").out == run("predict m b.parquet").out == wanted


def test_further_training_ignores_no_column_that_was_empty(run, refusal):
    write("1,,1\n2,,2\n")
    run("data=a.csv num_iterations=1 output_model=m")
    write("1,late,1\n2,,2\n")
    assert "'late' in line 1" in refusal("data=a.csv input_model=m output_model=n")


def test_numbers_named_as_categories_are_those_of_a_frame(run, sales):
    run(f"{TRAIN} sales.csv --categorical size")
    wanted = assert_is_model_of(sales, categorical_features=["size"])
    assert run("predict m sales.csv").table["prediction"].tolist() == wanted


HOURS = pd.to_datetime(["2024-03-10 01:00", "2024-03-10 04:00", None, "2024-07-01 00:00"])
KINDS_OF_COLUMN = {
    "ids past 2**53": pd.array([2**62, 2**62 + 1, None, 2**62 + 2]),
    "zoned": HOURS.tz_localize("America/New_York"),
    "times of day": [dt.time(9), dt.time(12, 30), None, dt.time(23, 59, 59)],
    "dates": [dt.date(1500, 1, 1), dt.date(2024, 1, 1), None, dt.date(9999, 1, 1)],
    "decimals": [Decimal("0.1"), Decimal("0.3"), None, Decimal("-7.7")],
    "flags": pd.array([True, False, None, True]),
    "infinities": [-np.inf, 0, np.nan, np.inf],
    "nothing": [np.nan] * 4,
}


@cases("values", KINDS_OF_COLUMN)
@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_each_kind_of_column_is_read_as_in_a_frame(run, values, name):
    frame = pd.DataFrame({"x": values, "spend": [1.5, 2.5, 3.5, 4.5]})
    frame.to_csv("a.csv", index=False)
    frame.to_parquet("a.parquet")
    run(f"{TRAIN} {name}")
    wanted = assert_is_model_of(frame)
    assert run(f"predict m {name}").table["prediction"].tolist() == wanted


def test_parquet_keeps_its_types_and_numbers_as_text_must_be_settled(run, refusal, sales):
    sales.rename(columns={"price": "Size"}).set_axis(np.arange(120) ** 2).to_parquet("a.data")
    assert "index" in run(f"{TRAIN} a.data").err
    assert_is_model_of(sales.rename(columns={"price": "Size"}))

    as_text = sales.assign(price=sales["price"].map(repr))
    as_text.to_parquet("a.parquet")
    message = refusal(f"{TRAIN} a.parquet")
    assert f"column 'price' of a.parquet holds '{min(as_text['price'])}' in row" in message
    run(f"{TRAIN} a.parquet --numeric price")
    assert_is_model_of(sales)
    run(f"{TRAIN} a.parquet --categorical price")
    assert_is_model_of(as_text, categorical_features=["price"])
    (declared := as_text.astype({"price": "category", "size": "category"})).to_parquet("a.parquet")
    run(f"{TRAIN} a.parquet")
    assert_is_model_of(declared)

    sales.assign(tags=[[1]] * 120).to_parquet("a.parquet")
    assert "--ignore tags" in refusal(f"{TRAIN} a.parquet")
    write(Path("a.parquet").read_bytes()[:-20], "a.parquet")
    assert "damaged" in refusal(f"{TRAIN} a.parquet")


def test_a_file_with_no_header_is_matched_by_position_with_or_without_its_target(
    run, refusal, sales
):
    moved = sales[["size", "town", "spend", "price", "day", "member"]]
    write(text_of(moved, header=False))
    run("train a.csv --no-header -t 2 --ignore 1 -o m -m cart")
    X = sales.drop(columns=["town", "spend"])
    wanted = sapwood.DecisionTreeRegressor().fit(X, sales["spend"]).predict(X).tolist()
    assert run("predict m a.csv").table["prediction"].tolist() == wanted
    write(text_of(moved.drop(columns="spend"), header=False))
    assert run("predict m a.csv").table["prediction"].tolist() == wanted
    write(text_of(X, header=False))
    assert "takes 5 columns by position" in refusal("predict m a.csv")


def test_a_model_of_an_array_takes_columns_by_position(run, refusal, sales):
    sales = sales.fillna(0)
    X = sales[["size", "price"]]
    (model := sapwood.DecisionTreeRegressor().fit(X.to_numpy(), sales["spend"])).save("m")
    write(text_of(X, header=False))
    assert "--no-header" in refusal("predict m a.csv")
    wanted = model.predict(X.to_numpy()).tolist()
    assert run("predict m a.csv --no-header").table["prediction"].tolist() == wanted
    write(text_of(sales[["spend", "size", "price"]]))
    assert "--ignore" in refusal("predict m a.csv")
    assert run("predict m a.csv --ignore spend").table["prediction"].tolist() == wanted


@pytest.mark.parametrize("name", ["*.csv", "it's [a] ?.parquet", "k=1/a.parquet", "a.CSV.gz"])
def test_a_path_means_that_one_file(run, sales, name):
    Path(name).parent.mkdir(exist_ok=True)
    sales[:9].to_parquet("it's a b.parquet")
    if name.endswith("parquet"):
        write(sales.to_parquet(), name)
    else:
        write(gzip.compress(text_of(sales).encode()) if "gz" in name else text_of(sales), name)
    run(TRAIN, name)
    assert_is_model_of(sales)


def test_names_and_options_stay_text_in_a_query(run, sales):
    sales = sales.rename(columns={"size": "a\"'); --", "town": "record"})
    write(text_of(sales, na_rep="it's gone"))
    run(f"{TRAIN} a.csv --missing", "it's gone")
    assert_is_model_of(sales)


def test_a_long_list_of_words_brings_in_no_join_that_could_reorder_rows(tmp_path):
    with connect(tmp_path) as database:
        query = "EXPLAIN SELECT range::VARCHAR IN ('a', 'b', 'c', 'd', 'e', 'f', 'g') FROM range(9)"
        assert "join" not in database.execute(query).fetchall()[0][1].lower()


def test_duckdb_may_neither_fetch_nor_load_an_extension(tmp_path):
    with connect(tmp_path) as database:
        query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
        assert database.execute(query).fetchall() == [("false",), ("false",)]
