"""What a reader calls different is different, and what they cannot see or would call the same is the same."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.scoring import structure

DIFFERENT = [
    # Signs
    ("(1,250.00)", "1,250.00"), ("($5)", "$5"), ("$(5)", "$5"), ("(5 €)", "5 €"), ("(5%)", "5%"), ("(7)", "7"),
    ("(USD 12)", "USD 12"), ("(1.2M)", "1.2M"), ("Net (1,250.00)", "Net 1,250.00"), ("（500）", "500"),
    ("19.90-", "19.90"), ("19.90 -", "19.90"), ("19.90- EUR", "19.90 EUR"), ("19,90 €-", "19,90 €"), ("5%-", "5%"),
    ("19.90- A", "19.90 A"), ("-RM5.00", "RM5.00"), ("RM-5.00", "RM5.00"), ("- EUR 5", "EUR 5"), ("EUR-5", "EUR5"),
    ("-US$5", "US$5"), ("$- 5", "$5"), ("1e-5", "1e5"), ("−5", "5"), ("-∞", "∞"), (",50", "50"), ("!= 5", "= 5"),
    ("A-", "A"), ("rated BBB-", "rated BBB"), ("O-", "O"), ("C#", "C"), ("§ 5", "5"),
    # Units
    ("5%", "5"), ("5 %", "5 ‰"), ("5% off", "5 off"), ("%5", "5"), ("5'", '5"'), ('27"', "27"), ("5′", "5"),
    ("12' x 14'", "12' x 14"), ("5 m/s", "5 ms"), ("$5/kg", "$5 kg"), ("5 mW", "5 MW"), ("8 Gb", "8 GB"),
    ("10 Mbps", "10 MBps"), ("5 μm", "5 mm"),
    # Fractions, powers, and numbers side by side
    ("1 1/2", "11/2"), ("1½", "11/2"), ("1½", "11⁄2"), ("10²", "102"), ("10⁻³", "10³"), ("101₂", "1012"),
    ("2 3.50", "23.50"), ("1.5 2", "1.52"), ("1/2 3", "1/23"), ("1 2", "12"), ("12 5", "1 25"), ("12 50", "1250"),
    ("1 11 2018", "11 1 2018"), ("2018 1 11", "2018 11 1"), ("2018-03-1 12:00", "2018-03-11 2:00"),
    # Addresses and letters
    ("jo.ann@mail.test", "joann@mail.test"), ("jo@ann.test", "joann.test"), ("www.a-b.test", "www.ab.test"),
    ("нет", "het"), ("café", "cafe"), ("%", "%."),
]  # fmt: skip
SAME = [
    # What cannot be seen
    ("Acme\u200b Ltd", "Acme Ltd"), ("\ufeffAcme", "Acme"), ("Kä\xadse", "Ka\u0308se"), ("\u200e12.50\u200f", "12.50"),
    ("-\u20605", "-5"), ("✔\ufe0f", "✔"), ("a\x00b", "ab"), ("e\u200d\u0301", "é"), ("\u200b", ""),
    ("\u0410cme", "Acme"),
    # One mark or digit in two spellings
    ("−5", "-5"), ("–5", "-5"), ("10–20", "10-20"), ("2018‑03‑12", "2018-03-12"), ("—", "-"), ("O´Brien", "O'Brien"),
    ("O`Brien", "OʼBrien"), ("1’000", "1'000"), ("5′10″", "5'10\""), ("27”", "27''"), ("½", "1/2"), ("1½", "1 1/2"),
    ("1¹⁄₂", "1 ½"), ("10²", "10^2"), ("5 m²", "5 m2"), ("H₂O", "H2O"), ("20ºC", "20 ℃"), ("6 × 1", "6x1"),
    ("١٢٫٥٪", "12.5%"), ("İSTANBUL", "istanbul"), ("5 ％", "5%"), ("( 1,250.00 )", "(1,250.00)"), ("МОСКВА", "москва"),
    # Marks that change no meaning
    ("Acme (UK) Ltd", "Acme UK Ltd"), ("Tea (2)", "Tea 2"), ("Smith (2019)", "Smith, 2019"), ("(500 g)", "500g"),
    ("Milk (1.5 L)", "Milk 1.5L"), ("(-5)", "-5"), ("19,-", "19"), ("500/-", "500"), ("400-g-Becher", "400 g Becher"),
    ("0,5-l-Flasche", "0,5 l Flasche"), ('"Route 66"', "Route 66"), ("'5'", "5"), ("1990's", "1990s"), ("#5", "5"),
    ("N/A", "NA"), ("12/Mar/2018", "12 Mar 2018"), ("Lot 5 - Main St", "Lot 5, Main St"), ("RM-101", "RM 101"),
    ("Rs.50", "Rs 50"), ("500ML", "500 ml"), ("$5-$10", "$5 - $10"), ("5%-10%", "5 % - 10 %"),
    ("Block 2E-101A", "Block 2E 101A"), ("March 12, 2018", "March 12 2018"),
    ("12/03/2018, 10:30", "12/03/2018 10:30"), ("10:30,11:30", "10:30, 11:30"),
    ("Mail: JO@Mail.test.", "mail jo@mail.test"), ("https://www.a.test/", "https://www.a.test"),
    # The groups of one number
    ("1 000", "1000"), ("1\u202f250,00", "1250,00"), ("12 345 678.9", "12345678.9"), ("03-1234 5678", "03-12345678"),
    ("+33 1 23 45 67 89", "+33123456789"), ("(03) 1234 5678", "03 1234 5678"), ("DE89 3704 0044 00", "DE893704004400"),
    ("M1 1AE", "M11AE"), ("12 34 56", "123456"), ("SEKSYEN 2,40000 SHAH", "Seksyen 2, 40000 Shah"),
]  # fmt: skip


def matches(target, answer, rule="exact", key="v"):
    rules = {key if key.isalpha() else f'["{key}"]': rule}
    return structure({key: target}, {key: answer}, rules=rules).counts["full_match"] == (1, 1)


@pytest.mark.parametrize(("a", "b"), DIFFERENT)
def test_what_a_reader_calls_different_is_different(a, b):
    assert not matches(a, b)


@pytest.mark.parametrize(("a", "b"), SAME)
def test_what_a_reader_calls_the_same_is_the_same(a, b):
    assert matches(a, b)


@given(st.text("15 .,-()%/'a$½²", max_size=10), st.integers(0, 10), st.sampled_from("\u200b\u200e\xad\ufeff\u2060"))
def test_an_unseen_character_changes_nothing_wherever_it_stands(text, place, unseen):
    assert matches(text, text[:place] + unseen + text[place:])


@pytest.mark.parametrize(
    ("target", "answer", "same"),
    [
        ("12.50", 12.5, True), ("9.00", "9.0", True), (9.0, "9.01", True), ("9.00", "9.50", False), ("1E+2", 100, True),
        ("1,250.00", 1250, True), ("1.250,00", 1250, True), ("1 250,5", 1250.5, True), ("1,25,000", 125000, True),
        ("9,50", 9.5, True), ("9,50", 950, False), ("0,250", 0.25, True), ("1,250", 1250, True), ("1.250", 1250, False),
        ("(5.00)", -5, True), ("(5.00)", 5, False), ("19.90-", "−19.9", True), ("--5", -5, False), ("(5", -5, False),
        ("$9.00", "$ 9", True), ("9.00 EUR", "EUR 9", True), ("$9", "€9", False), ("5%", 5, False),
        ("5.0 kg", "5 KG", True), ("5 kg", "5 g", False), ("5 mW", "5.0 MW", False), ("1 1/2", 11, False),
        ("1.2.3", 1.2, False), ("\u200b9.0", 9, True), ("NaN", "nan ", True), ("NaN", 1, False), ("1_0", 10, False),
        (True, "1", False), (None, "0", False), ("<5", 5, False),
    ],
)  # fmt: skip
def test_a_tolerance_reads_numbers_in_text_with_their_signs_and_units(target, answer, same):
    assert matches(target, answer, {"tolerance": 0.01}) is same


@pytest.mark.parametrize(
    "written",
    [
        "Thursday, 12 March 2015", "Thu Mar 12 2015", "the 12th of March, 2015",
        "Do., 12. Mrz. 2015", "12 mars 2015", "12 de marzo de 2015", "2015年3月12日", "15년 3월 12일",
        "12\u200b/03/2015", "１２/０３/２０１５", "١٢/٠٣/٢٠١٥", "12\xa0Mar\xa02015", "12–03–2015",
        "12/03/2015 7:31\u202fp.m.", "March 12, 2015 at 7 PM", "12.03.2015 um 19.31 Uhr", "19:31 12/03/2015",
        "2015-03-12 19:31:00 UTC", "2015-03-12T19:31:00.5+01", "20150312T193100Z", "2015:03:12 19:31:00",
        "12032015", "20150312", "12MAR15", "Mar-12-15",
    ],
)  # fmt: skip
def test_one_day_in_many_spellings(written):
    assert matches("2015-03-12", written, {"date": "DMY"})
    assert not matches("2015-03-13", written, {"date": "DMY"})


@pytest.mark.parametrize(
    "written",
    ["12 Market 2015", "12-15 March", "March 12–15", "12:03:15", "<12/03/2015", "Friday 12 March 2015", "012/03/2015"],
)
def test_what_only_looks_like_that_day(written):
    assert not matches("2015-03-12", written, {"date": "DMY"})


def test_every_rule_in_a_list_applies():
    rules = [{"date": "DMY"}, {"tolerance": 0.5}, "fuzzy"]
    assert matches(["1.2.2020", 1, "Corner Cafe"], ["2020-02-01", 1.5, "Korner Cafe"], rules)
    assert matches(1, 2, ["fuzzy", "ignore"])


def test_a_rule_reaches_a_key_that_looks_like_an_item():
    assert matches(1, 2, "ignore", key="size[0]")


def edited(text, share, letters, rng):
    kinds = (lambda old: "", lambda old: rng.choice(letters), lambda old: old + rng.choice(letters))
    return "".join(rng.choice(kinds)(each) if rng.random() < share else each for each in text)


@pytest.mark.parametrize(("share", "is_match"), [(0.01, True), (0.18, True), (0.24, False), (1, False)])
def test_long_strings_have_the_same_threshold_as_short_ones(share, is_match):
    rng = random.Random(0)
    target = "".join(rng.choices(string.ascii_lowercase, k=20_000))
    answer = edited(target, share, string.ascii_lowercase, rng)
    assert matches(target, answer, "fuzzy") == is_match
