import base64
import io
import json
import wave
from typing import get_args

import numpy as np
import pytest
from elevenlabs.text_to_speech.types import TextToSpeechConvertRequestOutputFormat

from tests.models.toy_piper import pitch_hz
from tests.protocols.elevenlabs.talking import decode

SDK_FORMATS = get_args(get_args(TextToSpeechConvertRequestOutputFormat)[0])
ROUTES = ("", "/stream", "/with-timestamps", "/stream/with-timestamps")
TEXT = "Hello there, it is a fine day."


def post(http, route="", voice="hum", output_format="pcm_24000", headers=None, **fields):
    url, params = f"/v1/text-to-speech/{voice}{route}", {"output_format": output_format}
    return http.post(url, params=params, headers=headers, json={"text": TEXT, **fields})


def objects(reply):
    return [json.loads(line) for line in reply.raise_for_status().text.splitlines()]


def audio_of(reply):
    if reply.raise_for_status().headers["content-type"].startswith("audio/"):
        return reply.content
    return b"".join(base64.b64decode(each["audio_base64"]) for each in objects(reply))


def joined(reply, field):
    return [value for each in objects(reply) if each["alignment"] for value in each["alignment"][field]]


@pytest.fixture(scope="module")
def plain(http):
    return decode(audio_of(post(http)), "pcm_24000")[0]


@pytest.mark.parametrize("route", ["", "/stream/with-timestamps"])
@pytest.mark.parametrize("output_format", SDK_FORMATS)
def test_every_format_of_the_sdk_has_its_rate_length_pitch_and_level(http, plain, output_format, route):
    data = audio_of(post(http, route, output_format=output_format))
    samples, rate_hz = decode(data, output_format)
    kind, named_hz, *kilobits = output_format.split("_")
    length_s = len(samples) / rate_hz
    assert rate_hz == int(named_hz)
    assert -0.001 < length_s - len(plain) / 24000 < (0.11 if kind == "mp3" else 0.001)
    assert np.abs(np.fft.rfft(samples)).argmax() / length_s == pytest.approx(pitch_hz(24000), abs=3)
    assert samples.std() == pytest.approx(plain.std(), rel=0.1)
    if kind == "mp3":
        assert len(data) * 8 / length_s == pytest.approx(int(kilobits[0]) * 1000, rel=0.08)


def test_opus_follows_its_bit_rate(http):
    small, large = (len(audio_of(post(http, output_format=f"opus_48000_{rate}"))) for rate in (32, 192))
    assert large > 2 * small


def test_all_four_routes_give_the_same_samples(http):
    assert len({audio_of(post(http, route)) for route in ROUTES}) == 1


def test_the_default_is_mp3_at_44100(http):
    reply = http.post("/v1/text-to-speech/hum/stream", json={"text": TEXT, "voice_settings": None, "new_field": 1})
    assert (reply.headers["content-type"], decode(reply.content, "mp3_44100_128")[1]) == ("audio/mpeg", 44100)


def test_a_converted_wav_states_its_true_size(http):
    data = audio_of(post(http, output_format="wav_16000"))
    with wave.open(io.BytesIO(data)) as file:
        assert file.getnframes() == (len(data) - 44) / 2


@pytest.mark.parametrize("route", ROUTES[2:])
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        '  **Pay** $62.35 [pause:0.3s] by 3 May, "now"! 😀\n\nThanks…  ',
        "[pause:0.2s]",
        "Hi" + " " * 5000 + "you.",
    ],
    ids=["plain", "rewritten", "wordless", "sparse"],
)
def test_every_character_has_a_time_inside_the_audio(http, route, text):
    reply = post(http, route, text=text)
    starts_s, ends_s = (joined(reply, f"character_{edge}_times_seconds") for edge in ("start", "end"))
    assert joined(reply, "characters") == list(text)
    times_s = [time_s for pair in zip(starts_s, ends_s, strict=True) for time_s in pair]
    assert times_s == sorted(times_s) and times_s[-1] <= len(audio_of(reply)) / 48000 + 0.001
    assert all(each["alignment"] == each["normalized_alignment"] for each in objects(reply))


@pytest.mark.parametrize("route", ROUTES[2:])
def test_a_word_is_timed_where_it_sounds(http, route):
    reply = post(http, route, text="One [pause:1s] Zoo")
    sounding = np.flatnonzero(np.abs(decode(audio_of(reply), "pcm_24000")[0]) > 0.01)
    after_pause_s = sounding[np.diff(sounding).argmax() + 1] / 24000
    assert joined(reply, "character_start_times_seconds")[-3] == pytest.approx(after_pause_s, abs=0.06)


def test_lines_are_short_enough_for_aiohttp(http):
    reply = post(http, ROUTES[3], output_format="pcm_48000", text=TEXT + "😀" * 3000 + TEXT * 3)
    assert max(map(len, reply.raise_for_status().content.splitlines())) < 64 * 1024


def test_speed_and_normalisation_are_obeyed(http):
    assert len(audio_of(post(http, voice_settings={"speed": 0.7, "stability": 0.1}))) > 1.2 * len(audio_of(post(http)))
    for setting in ("auto", "off"):
        audio_of(post(http, text="It is $5.", apply_text_normalization=setting))
    on, off = http.engine.watched.phrases[-2:]
    assert on != off


def test_english_does_not_make_a_british_voice_american(http):
    for language_code in (None, "en", "en-US"):
        audio_of(post(http, voice="british", text="Water.", language_code=language_code))
    own, english, american = http.engine.watched.phrases[-3:]
    assert own == english != american


@pytest.mark.parametrize(("voice", "speaker"), [("21m00Tcm4TlvDq8ikWAM", None), ("None", None), ("A" * 20, "A" * 20)])
def test_the_vendors_ids_get_the_default_voice_unless_a_voice_has_one(http, line_of, voice, speaker):
    for _ in range(2):
        line = line_of(id=post(http, voice=voice).raise_for_status().headers["request-id"])
        assert (line.get("voice"), line["chars"]) == (speaker, len(TEXT))


def test_a_bad_voice_tag_does_not_take_an_id_from_its_voice(serve, line_of):
    http, voice = serve(), "A" * 20
    assert post(http, voice=voice, text="[voice:nobody] Hello.").status_code == 404
    assert line_of(id=post(http, voice=voice).raise_for_status().headers["request-id"]).get("voice") == voice


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("fields", "status", "name", "says"),
    [
        ({"voice": "humm"}, 404, "voice_not_found", "the nearest are hum"),
        ({"text": " "}, 400, "invalid_request", "it is empty"),
        ({"text": "a" * 100_001}, 400, "invalid_request", "the limit is 100,000"),
        ({"text": "a" * 1_400_000}, 413, "max_character_limit_exceeded", "larger than the limit"),
        ({"language_code": "xx"}, 400, "invalid_request", "unknown language"),
    ],
)
def test_errors_have_the_vendors_shape(http, route, fields, status, name, says):
    reply = post(http, route, **fields)
    assert (reply.status_code, reply.json()["detail"]["status"]) == (status, name)
    assert says in reply.json()["detail"]["message"]


@pytest.mark.parametrize(
    ("fields", "place"),
    [
        ({"output_format": "mp3_1_2"}, ["query", "output_format"]),
        ({"text": None}, ["body", "text"]),
        ({"voice_settings": {"speed": 9}}, ["body", "voice_settings", "speed"]),
    ],
)
def test_a_bad_field_is_a_422_that_names_it(http, fields, place):
    reply = post(http, **fields)
    assert (reply.status_code, reply.json()["detail"][0]["loc"]) == (422, place)


def test_keys_and_their_limits_are_shared_with_other_protocols(serve, tmp_path):
    (keys := tmp_path / "keys.toml").write_text('version=1\n[[keys]]\nname="a"\nkey="secret"\nchars_per_minute=70')
    http = serve(keys_file=keys)
    for reply in (post(http), post(http, headers={"xi-api-key": "wrong"}), http.get("/v1/voices")):
        assert (reply.status_code, reply.json()["detail"]["status"]) == (401, "invalid_api_key")
    assert post(http, headers={"xi-api-key": "secret"}).is_success
    assert http.post("/v1/audio/speech", json={"input": TEXT}, headers={"authorization": "Bearer secret"}).is_success
    refused = post(http, headers={"authorization": "Bearer secret"})
    assert (refused.status_code, refused.json()["detail"]["status"]) == (429, "rate_limit_exceeded")
    assert int(refused.headers["retry-after"]) >= 1


def test_the_header_chooses_the_shape_of_the_model_list(http):
    assert http.get("/v1/models").json()["object"] == "list"
    assert "eleven_flash_v2_5" in [m["model_id"] for m in http.get("/v1/models", headers={"xi-api-key": ""}).json()]


def test_pages_of_voices_add_up_to_the_list(http):
    names, page = [], {"has_more": True, "next_page_token": None}
    while page["has_more"]:
        page = http.get("/v2/voices", params={"page_size": 30, "next_page_token": page["next_page_token"]}).json()
        names += [voice["voice_id"] for voice in page["voices"]]
    assert len(names) > 30 and names == [voice["voice_id"] for voice in http.get("/v1/voices").json()["voices"]]
    assert http.get("/v1/voices/nobody").json()["detail"]["status"] == "voice_not_found"
