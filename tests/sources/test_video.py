import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage.data import camera

from covaria import CovariaError
from covaria.sources.video import write_frames

av = pytest.importorskip("av")

WIDTH, HEIGHT = 240, 160


def film(path, shifts, blurred=(), codec="mpeg4", rotation=0):
    with av.open(str(path), "w") as container:
        pixels = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        coding = {"width": WIDTH, "height": HEIGHT, "bit_rate": 4_000_000, "pix_fmt": pixels}
        stream = container.add_stream(codec, 25, **coding)
        if rotation:
            stream.set_display_rotation(rotation)
        for number, shift in enumerate(shifts):
            pixels = camera()[100 : 100 + HEIGHT, 100 + shift : 100 + shift + WIDTH]
            pixels = gaussian_filter(pixels, (0, 2 if number in blurred else 0))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "gray")))
        container.mux(stream.encode())
    return path


def numbers(chosen):
    return [int(name[5:11]) for name in chosen.names]


def test_frames_are_sharp_and_spaced_by_motion_not_by_time(tmp_path):
    shifts = np.cumsum([0] * 15 + [1] * 25 + [0] * 10 + [4] * 20)
    blurred = {0, 1, *range(3, len(shifts), 3)}
    chosen = write_frames(film(tmp_path / "a.mp4", shifts, blurred), tmp_path / "frames")
    steps = np.diff(shifts[numbers(chosen)])
    assert (chosen.decoded, chosen.damage) == (len(shifts), None)
    assert blurred.isdisjoint(numbers(chosen))
    assert 7 <= steps.min() <= steps.max() <= 17
    assert steps.sum() > 90


def test_every_frame_of_a_fast_video_is_chosen(tmp_path):
    chosen = write_frames(film(tmp_path / "a.mp4", range(0, 150, 30)), tmp_path / "frames")
    assert numbers(chosen) == [0, 1, 2, 3, 4]


def test_frames_are_turned_as_a_player_shows_them(tmp_path):
    if not hasattr(av.VideoStream, "set_display_rotation"):
        pytest.skip("this PyAV cannot write a rotation")
    chosen = write_frames(film(tmp_path / "a.mp4", [0], rotation=90), tmp_path / "frames")
    with Image.open(tmp_path / "frames" / chosen.names[0]) as picture:
        shown = np.asarray(picture.convert("L"), float)
    assert abs(shown - np.rot90(camera()[100:260, 100:340])).mean() < 10


def test_a_damaged_video_gives_its_sound_frames_and_says_so(tmp_path):
    video = film(tmp_path / "a.avi", range(0, 160, 10), codec="mjpeg")
    content = video.read_bytes()
    video.write_bytes(content[: len(content) // 2])
    chosen = write_frames(video, tmp_path / "frames")
    assert 4 < len(chosen.names) < 10
    assert "a.avi is damaged" in chosen.damage


@pytest.mark.parametrize("kept", [0, 2000])
def test_a_file_without_its_index_is_refused(tmp_path, kept):
    video = film(tmp_path / "a.mp4", range(5))
    video.write_bytes(video.read_bytes()[:kept])
    with pytest.raises(CovariaError, match=r"cannot read .*a\.mp4 as a video"):
        write_frames(video, tmp_path / "frames")
