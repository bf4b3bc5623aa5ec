import av
import numpy as np

from facemil.video.decode import open_video


def read(source):
    with open_video(source, exact=True) as video:
        return list(video), video.damage


def with_sound(seconds):
    def prepare(container, _):
        stream = container.add_stream("flac", 8000, {"frame_size": "800"}, layout="mono")
        sound = av.AudioFrame.from_ndarray(np.zeros((1, seconds * 8000), np.int16), "s16", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        container.mux(stream.encode(sound) + stream.encode())

    return prepare
