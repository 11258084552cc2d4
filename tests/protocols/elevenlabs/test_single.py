import numpy as np
import pytest

from tests.protocols.elevenlabs.talking import LONG, MULTI, SINGLE, audio, decode, said, seconds, talking


def test_text_in_pieces_is_spoken_whole_and_the_socket_closes_normally(http, line_of):
    with talking(http, SINGLE) as talk:
        for text in (" ", "Hel", "lo", " ", " ", "there.", " It is $", "5.", ""):
            talk.send(text)
        messages, code = talk.until_closed()
    assert (said(messages), code) == ("Hello there. It is $5. ", 1000)
    assert [message["isFinal"] for message in messages] == [None] * (len(messages) - 1) + [True]
    line = line_of(id=talk.id)
    assert (line["outcome"], line["status"], line["close_code"]) == ("ok", 101, 1000)
    assert line["audio_s"] == pytest.approx(seconds(messages), abs=0.001)


def test_a_socket_with_nothing_to_say_ends_without_audio(http):
    with talking(http, SINGLE) as talk:
        talk.send(" ")
        talk.send("")
        assert talk.until_closed() == ([{"audio": None, "isFinal": True}], 1000)


@pytest.mark.parametrize("route", [SINGLE, MULTI])
def test_a_first_clause_is_spoken_before_its_sentence_has_arrived(http, route):
    with talking(http, route) as talk:
        talk.send(" ", generation_config={"chunk_length_schedule": [500]})
        for word in ("When", " you", " get", " there", ",", " turn"):
            talk.send(word)
        assert audio(talk.until_said("there, "))


@pytest.mark.parametrize("output_format", ["pcm_24000", "ulaw_8000", "mp3_22050_32", "opus_48000_32"])
def test_a_flush_gives_up_the_last_word_whole_and_leaves_the_socket_open(http, output_format):
    with talking(http, SINGLE, output_format=output_format) as talk:
        talk.send("and so on", flush=True)
        messages = talk.until_said("on ")
        ends_ms = messages[-1]["normalizedAlignment"]["charStartTimesMs"][-1]

        def sounding_ms():
            samples, rate_hz = decode(audio(messages), output_format)
            return np.flatnonzero(np.abs(samples) > 0.03)[-1] / rate_hz * 1000

        while sounding_ms() < ends_ms - 5:
            messages.append(talk.next())
        talk.send("[pause:0.5s] Zoo")
        talk.send("")
        messages += talk.until_final()
    samples, rate_hz = decode(audio(messages), output_format)
    sounding = np.flatnonzero(np.abs(samples) > 0.03)
    starts_ms = [ms for each in messages for ms in (each.get("normalizedAlignment") or {}).get("charStartTimesMs", [])]
    assert starts_ms[-4] / 1000 == pytest.approx(sounding[np.diff(sounding).argmax() + 1] / rate_hz, abs=0.06)


def test_the_two_alignments_agree_with_each_other_and_with_the_audio(http):
    with talking(http, SINGLE) as talk:
        talk.send("It is 7777777 now. [pause:1s] Yes,\nit is.")
        talk.send("")
        messages = talk.until_final()[:-1]
    clock_ms, added_up, absolute = 0, [], []
    for count, message in enumerate(messages, 1):
        for times, offset_ms, field in ((added_up, clock_ms, "alignment"), (absolute, 0, "normalizedAlignment")):
            if alignment := message[field]:
                assert all(type(ms) is int and ms >= 0 for ms in alignment["charDurationsMs"])
                pairs = zip(alignment["chars"], alignment["charStartTimesMs"], strict=True)
                times += [(char, offset_ms + ms) for char, ms in pairs if char != " "]
        if alignment := message["alignment"]:
            clock_ms += alignment["charStartTimesMs"][-1] + alignment["charDurationsMs"][-1]
            assert clock_ms == pytest.approx(seconds(messages[:count]) * 1000, abs=1)
    spoken = [[pair for pair in times if pair[0] in "7nwY"] for times in (added_up, absolute)]
    assert spoken[0] == spoken[1] and len(spoken[0]) == 10


def test_a_long_text_is_not_held_to_playback_speed(http):
    with talking(http, SINGLE, output_format="ulaw_8000") as talk:
        talk.send(LONG[:2200])
        talk.send("")
        assert said(talk.until_final()) == LONG[:2200]


def test_unreadable_text_is_reported(http):
    with talking(http, SINGLE) as talk:
        talk.send("He said สวัสดี to me.")
        talk.send("")
        assert [message["unread"] for message in talk.until_final() if "unread" in message] == [["สวัสดี"]]


def test_bad_markup_ends_the_socket_after_the_text_before_it(http):
    with talking(http, SINGLE) as talk:
        talk.send("Hello there. [pause:9999s] More.")
        talk.send("")
        messages, code = talk.until_closed()
    assert (messages[-1]["error"], code) == ("invalid_request", 1008)
    assert "Hello there" in said(messages) and not any(message.get("isFinal") for message in messages)
