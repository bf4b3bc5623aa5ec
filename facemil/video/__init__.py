"""From a video to shots and face tracks.

`extract.analyse` runs the stages in this order:

    container, packets, decode, frame   open the file and turn it into frames
    shots                               cut the frames into shots
    tracker (or kalman), tracklet       follow the faces in each shot
    describe                            embed them, and fill the columns of `Tracks`

`damage` tells whether a file has lost part of its length, and `parts` shares one video among many workers.
`text_track` and `sound` read a file's subtitles and sound. `encode` and `excerpts` write videos and clips.
"""

VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("mp4", "m4v", "mov", "qt", "3gp", "3g2", "f4v", "mkv", "webm", "avi", "divx", "wmv", "asf", "flv"),
        *("ts", "mts", "m2ts", "m2t", "mpg", "mpeg", "m2v", "vob", "ogv", "ogm", "mxf", "dv", "rm", "rmvb"),
        *("wtv", "nut", "ivf", "y4m", "h264", "264", "h265", "265", "hevc"),
    )
)
