"""From a video to shots and face tracks."""

VIDEO_SUFFIXES = frozenset(
    f".{suffix}"
    for suffix in (
        *("mp4", "m4v", "mov", "qt", "3gp", "3g2", "f4v", "mkv", "webm", "avi", "divx", "wmv", "asf", "flv"),
        *("ts", "mts", "m2ts", "m2t", "mpg", "mpeg", "m2v", "vob", "ogv", "ogm", "mxf", "dv", "rm", "rmvb"),
        *("wtv", "nut", "ivf", "y4m", "h264", "264", "h265", "265", "hevc"),
    )
)
