import tracemalloc

import pytest

from tests.text.reading import drain, new_reader, read, read_in_pieces, released, said, script, written

BOOKING = "Thank you for calling, I have found your booking for two nights, and I can move it to next Friday."
MUSEUM = (
    "The museum on the far side of the river opens an hour earlier during the summer "
    "so that visitors can see the upper galleries before the school groups begin arriving."
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Sure,", ["Sure,"]),
        ("Sure, I can", ["Sure,"]),
        ("Ready?", ["Ready?"]),
        ("It is done. ", ["It is done."]),
        ("It costs $2.50. ", ["It costs $2.50."]),
        ("你好，", ["你好，"]),
        ("# Title\n", ["Title\n"]),
    ],
)
def test_the_first_clause_is_released_as_soon_as_it_is_complete(text, expected):
    assert released(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "It is 3.",
        "It is $2",
        "It is 1,",
        "At 10:",
        "Ask Dr.",
        "Ask Dr. ",
        "Go to example.",
        "On March 3,",
        "On March 3, ",
        "On March 3, 20",
        "See [this, and that. Or",
        "See [this](https://example.com/a, b",
        'Go <sub alias="a, b. C',
        'Go <say-as interpret-as="date">May 3, 2027. ',
    ],
)
def test_what_may_be_unfinished_is_held_back(text):
    assert released(text) == []


def test_a_short_sentence_that_is_all_there_stays_whole():
    assert released("Sure, I can help with that. ") == ["Sure, I can help with that."]


def test_a_lone_first_word_joins_a_short_clause_that_is_there():
    assert released(f"Well, {BOOKING} ")[0] == "Well, Thank you for calling,"


def test_phrases_grow_with_the_audio_in_hand():
    assert written(BOOKING, read(BOOKING, 0))[0] == "Thank you for calling,"
    assert written(BOOKING, read(BOOKING, 0.3))[0] == "Thank you for calling, I have found your booking for two nights,"
    assert written(BOOKING, read(BOOKING, 2)) == [BOOKING]


def test_with_audio_in_hand_a_clause_waits_for_its_sentence():
    reader = new_reader()
    reader.push("Thank you for calling, I have")
    assert reader.next(5) is None
    assert said([reader.next(0.5)]) == "Thank you for calling"


def test_a_long_first_sentence_without_marks_is_cut_before_a_conjunction():
    first, second = read(MUSEUM)
    assert second.texts[:2] == ["so", "that"]
    assert first.pause_s < 0.05
    assert written(MUSEUM, read(MUSEUM, 2)) == [MUSEUM]


@pytest.mark.parametrize("text", [MUSEUM[:-1].lower() + " and ", "$1,234,567.89 ", "7777, ", "9" * 30, "天气很好"])
def test_no_phrase_outgrows_the_model(text):
    phrases = read(text * 30, 60, language="zh" if "天" in text else "en-us")
    assert len(phrases) > 1
    assert max(len(said([phrase])) for phrase in phrases) <= (75 if "天" in text else 300)


def test_an_endless_number_loses_no_digit():
    assert said(read("7" * 2000)).replace(",", "").split() == ["seven"] * 2000


def test_pauses_follow_the_punctuation_and_the_layout():
    text = f"# Title\nOne.\nTwo\n\n- milk\n- eggs\n\n{BOOKING}"
    assert [phrase.pause_s for phrase in read(text)] == [0.6, 0.3, 0.6, 0.4, 0.6, 0.12, 0.12, 0.3]
    assert [token.spoken for token in read(text)[0].tokens] == ["Title", "."]


def test_a_blank_line_that_arrives_late_still_lengthens_the_pause():
    pieces = ["One.\n", "\nTwo."]
    assert script(read_in_pieces(pieces, 1)) == [("One", 0.3), ("", 0.6), ("Two", 0.3)]
    assert script(read_in_pieces(pieces, 0)) == [("One", 0.3), ("Two", 0.3)]


def test_wrapping_a_bom_and_line_ends_change_nothing():
    clean = f"# Notes\n\n{MUSEUM} It cost $5 million on March 3, 2027.\n\n- milk\n- eggs\n"
    wrapped = clean.replace("far side", "far\nside").replace("$5 ", "$5\n").replace("3, ", "3,\n")
    for text in (wrapped, "\ufeff" + wrapped.replace("\n", "\r\n"), wrapped.replace("\n", "\r")):
        assert script(read(text)) == script(read(clean))
        assert said(read_in_pieces(text)) == said(read(clean))


def test_a_clause_is_read_in_the_light_of_the_one_before():
    assert said(read_in_pieces("Your code is: 4821")).replace(",", "") == "Your code is four eight two one"


def test_a_flush_releases_what_came_before_it_and_no_more():
    reader = new_reader()
    reader.push("It is $2")
    reader.flush()
    reader.push(" and then")
    (phrase,) = drain(reader, 10)
    assert said([phrase]) == "It is two dollars"
    assert not reader.finished
    reader.end()
    (phrase,) = drain(reader)
    assert [(token.start, token.end) for token in phrase.tokens] == [(9, 12), (13, 17)]
    assert reader.finished


@pytest.mark.parametrize("text", ["", " \n\n ", "?! ;; ,,", "\ufeff", "\x00\x07", "---\n", "<speak/>", "🙂"])
def test_nothing_to_say_gives_no_phrase(text):
    assert read(text) == []


def test_a_long_stretch_with_nothing_to_say_is_taken_in_turns():
    *idle, last = script(read(". " * 5000 + "Done"))
    assert (idle, last) == ([("", 0)] * 4, ("Done", 0))


def test_markup_works_with_normalisation_off():
    assert script(read("Pay $2 [pause:1s] now", normalize=False)) == [("Pay $2", 1), ("now", 0)]


def test_a_book_is_worked_on_only_as_it_is_read():
    def peak_bytes(copies, phrases):
        reader = new_reader()
        reader.push(f"{BOOKING}\n\n" * copies)
        reader.end()
        tracemalloc.start()
        assert all(reader.next(5) for _ in range(phrases))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(5, 5)
    assert peak_bytes(10_000, 300) < 2 * peak_bytes(20, 20) + 50_000


def test_the_stop_of_a_rate_ends_a_sentence_only_before_a_capital():
    assert len(read("It is $5/mo. after that.")) == 1
    assert len(read("It is $5/mo. Then more.")) == 2
