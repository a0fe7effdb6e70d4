"""Tables in Unicode and in the code pages that spreadsheets save."""

from pathlib import Path

import pytest


def table(names, rows):
    return "length,width,label\n" + "".join(f"{row}.5,{row % 7},{names[row % len(names)]}\n" for row in range(rows))


@pytest.mark.parametrize("rows", [4, 300])
@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *((encoding, ["café", "犬"]) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        ("cp1252", ["café", "tea"]),
        ("cp1252", ["caffè", "città"]),
        ("cp1252", ["meier", "müller"]),
        ("cp1252", ["free", "€5"]),
        ("cp1252", ["bad", "“good”"]),
        ("cp1252", ["£5", "£10", "£20"]),
        ("cp1251", ["кошка", "птица", "собака"]),
        ("shift-jis", ["京都", "大阪", "東京"]),
        ("gbk", ["上海", "北京", "广州"]),
        ("euc-kr", ["개", "고양이", "새"]),
    ],
)
def test_class_names_are_read_as_written_and_any_encoding_but_utf_8_is_named(read, encoding, names, rows):
    data = read(table(names, rows).encode(encoding))
    assert data.roles["labels"].endswith(", ".join(map(repr, names)))
    assert any("--encoding" in notice for notice in data.notices) == (not encoding.startswith("utf-8"))


@pytest.mark.slow
def test_a_letter_far_into_the_file_counts(read):
    assert read((table(["tea"], 20_000) + "1,2,café\n").encode()).roles["labels"].endswith("'café', 'tea'")


def test_the_flag_overrides_the_guess(cli):
    Path("pets.csv").write_bytes(table(["kočka", "kůň"], 6).encode("cp852"))
    result = cli("import", "pets.csv", "--name", "pets", "--encoding", "cp852")
    assert "'kočka', 'kůň'" in result.stdout
    assert "--encoding" not in result.stderr


@pytest.mark.parametrize(
    ("name", "expected"), [("klingon", "no text encoding"), ("base64", "no text encoding"), ("utf-8", "not utf-8 text")]
)
def test_a_wrong_encoding_is_refused(refusal, name, expected):
    assert expected in refusal(table(["café", "tea"], 4).encode("cp1252"), encoding=name)


def test_the_flag_is_refused_for_arrays(refusal, sample):
    assert "--encoding is for text files" in refusal(sample.palm(), encoding="utf-8")


@pytest.mark.parametrize("names", [["Müller", "Weiß"], ["hot °C", "size µm"], ["l’eau", "vin"], ["niño", "sí"]])
def test_many_numbers_do_not_drown_the_words(read, names):
    rows = "".join(
        ",".join(f"{row * n % 97}.{row}{n}" for n in range(40)) + f",{names[row % 2]}\n" for row in range(200)
    )
    assert read((",".join(f"f{n}" for n in range(40)) + ",label\n" + rows).encode("cp1252")).class_names == names


def test_a_letter_of_shift_jis_may_end_in_the_separator_of_sets(read):
    text = "a,candidates\n1.5,ポスト|バス\n2.5,カメラ|ポスト\n3.5,バス|カメラ\n4.5,ポスト\n"
    assert read(text.encode("cp932")).class_names == ["カメラ", "バス", "ポスト"]


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("koi8-r", ["кошка", "птица", "собака"]),
        ("gbk", ["狗", "猫", "鸟"]),
        ("big5", ["狗", "貓", "鳥類"]),
        ("mac-roman", ["Müller", "Schäfer", "Weiß"]),
        ("cp1250", ["kočka", "kůň", "pták"]),
        ("cp850", ["Cádiz", "Málaga"]),
    ],
)
def test_a_doubtful_guess_is_refused(read, refusal, encoding, names):
    text = table(names, 6).encode(encoding)
    assert "--encoding" in refusal(text)
    assert read(text, encoding=encoding).class_names == names
