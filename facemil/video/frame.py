"""A decoded picture, converted only as far as it is asked to be."""

import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter
from numpy.typing import ArrayLike, NDArray

from facemil.video import _pixels

PLANAR = frozenset(f"yuv{full}{chroma}p" for full in ("", "j") for chroma in (420, 422, 444))
FULL_RANGE = 2  # AVColorRange
PERCEPTUAL_QUANTISER = 16  # AVColorTransferCharacteristic. HLG, the other kind of HDR, looks right as it is.
UNSPECIFIED = 2  # as a colour matrix, a transfer curve or a set of primaries
SIDE_BY_SIDE = (1, 5)  # AVStereo3DType
TOP_AND_BOTTOM = 2
WIDEST_FILM = 2.5  # width over height: between CinemaScope's 2.39 and the 2.67 of two 4:3 pictures

# Colour matrices, by their numbers in ITU-T H.273. An untagged picture is BT.601, as it is to FFmpeg.
BT601 = (0.299, 0.114)  # the weights of red and blue in luma
LUMA_WEIGHTS = {1: (0.2126, 0.0722), 4: (0.30, 0.11), 7: (0.212, 0.087)}
# BT.2020. Its constant-luminance form, and those derived from the primaries, are close enough for faces.
LUMA_WEIGHTS |= dict.fromkeys((9, 10, 12, 13), (0.2627, 0.0593))
YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]])
# BT.2100's two steps. The second belongs in linear light, but near grey it holds for coded values too.
RGB_TO_LMS = np.array([[1688, 2146, 262], [683, 2951, 462], [99, 309, 3688]]) / 4096
LMS_TO_ICTCP = np.array([[2048, 2048, 0], [6610, -13613, 7003], [17933, -17390, -543]]) / 4096
OTHER_MATRICES = {8: YCGCO_TO_RGB, 14: np.linalg.inv(LMS_TO_ICTCP @ RGB_TO_LMS)}
SWSCALE_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)  # it refuses the rest
MIN_COMBING = 0.003  # the share of pixels that zigzag down their column, in a combed picture
IDENTITY_TABLE = np.arange(256, dtype=np.uint8)

_local = threading.local()


class Eye(NamedTuple):
    """The part of a 3D picture that is read: one cell of a grid."""

    columns: int
    rows: int
    column: int = 0
    row: int = 0


WHOLE_PICTURE = Eye(1, 1)


def _left_eye(picture: VideoFrame) -> Eye:
    """The left eye's part of a picture that is declared as 3D, or else the whole picture."""
    stereo: Any = picture.side_data.get("STEREO3D")
    if stereo is None or min(picture.width, picture.height) < 4:
        return WHOLE_PICTURE
    layout, flags = np.frombuffer(stereo, np.int32)[:2].tolist()
    is_right_first = flags & 1
    if layout in SIDE_BY_SIDE:
        return Eye(2, 1, column=is_right_first)
    if layout == TOP_AND_BOTTOM:
        return Eye(1, 2, row=is_right_first)
    return WHOLE_PICTURE


@dataclass(frozen=True)
class Display:
    """How stored pictures are shown: cut to one eye, turned or mirrored, and scaled to this size."""

    width: int
    height: int
    transposed: bool = False
    flip_x: bool = False  # after transposing
    flip_y: bool = False
    eye: Eye = WHOLE_PICTURE

    @classmethod
    def of(cls, picture: VideoFrame, pixel_aspect: float) -> "Display":
        """The display that `picture` declares, for pixels that are `pixel_aspect` times as wide as high."""
        eye = _left_eye(picture)
        width = picture.width * pixel_aspect / eye.columns
        height = picture.height / eye.rows
        # Most 3D video squeezes both eyes into a frame of the usual shape, and no format says so.
        if eye.columns == 2 and 2 * width / height < WIDEST_FILM:
            width *= 2
        if eye.rows == 2 and width / height > WIDEST_FILM:
            height *= 2
        width, height = max(1, round(width)), max(1, round(height))
        matrix: Any = picture.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls(width, height, eye=eye)
        # A stored point (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(height, width, transposed=True, flip_x=c < 0, flip_y=b < 0, eye=eye)
        return cls(width, height, flip_x=a < 0, flip_y=d < 0, eye=eye)

    def upright(self, stored: NDArray) -> NDArray:
        """A (rows, columns, ...) array as it is stored, turned and mirrored as it is shown."""
        turned = stored.swapaxes(0, 1) if self.transposed else stored
        row_step = -1 if self.flip_y else 1
        column_step = -1 if self.flip_x else 1
        return np.ascontiguousarray(turned[::row_step, ::column_step])


class Frame:
    """One picture of a video. Pixel centres lie on whole coordinates, as in OpenCV.

    Attributes:
        time, end: From when and until when it is shown, in seconds.
        combed_until: Until this time, the video counts as interlaced.
        width, height: Its size as displayed, in pixels.
    """

    def __init__(
        self, picture: VideoFrame, display: Display, time: float, end: float, combed_until: float
    ) -> None:
        self.time, self.end = time, end
        self.combed_until = max(combed_until, time)
        self.width, self.height = display.width, display.height
        self._picture = picture
        self._display = display
        self._matrix = picture.colorspace
        self._is_standard = False

    @property
    def duration(self) -> float:
        """The seconds for which it is shown."""
        return self.end - self.time

    @property
    def _standard(self) -> VideoFrame:
        """The picture as 8-bit planar YUV of ordinary range, without combing, as nearly all already are."""
        if not self._is_standard:
            picture = self._picture
            is_hdr = picture.color_trc == PERCEPTUAL_QUANTISER
            # swscale refuses a picture with a tag that it does not know, even where the tag plays no part.
            picture.color_trc = picture.color_primaries = UNSPECIFIED
            if self._matrix not in SWSCALE_MATRICES:
                picture.colorspace = UNSPECIFIED
            if picture.format.name not in PLANAR:
                picture = _convert(picture, picture.width, picture.height, "yuv420p")
            if self._display.eye != WHOLE_PICTURE:
                picture = _one_eye(picture, self._display.eye)
            if self.time < self.combed_until and picture.height >= 4:
                picture = _remapped(picture, 2, (IDENTITY_TABLE,) * 3)
            if is_hdr:
                picture = _remapped(picture, 1, _tone_curves())
            self._picture, self._is_standard = picture, True
        return self._picture

    @property
    def luma(self) -> NDArray:
        """Brightness as stored, (rows, columns) uint8; one field if interlaced. Do not write to it."""
        return _plane(self._standard, 0)

    @property
    def to_luma(self) -> NDArray:
        """The 2x3 matrix from display pixels to pixels of `luma`."""
        return _to_plane(self._display, self._standard.width, self._standard.height)[:2]

    def rgb(self, width: int | None = None) -> NDArray:
        """The picture as displayed, (rows, columns, 3) uint8, scaled down to `width` if it is wider."""
        width = min(width or self.width, self.width)
        size = width, max(1, round(self.height * width / self.width))
        columns, rows = size[::-1] if self._display.transposed else size
        # Halving, scaling and converting one after another is several times faster than swscale's one step.
        picture = self._standard
        while picture.width >= 2 * columns and picture.height >= 2 * rows and _halves_evenly(picture):
            picture = _halved(picture)
        if self._matrix not in SWSCALE_MATRICES:
            picture = _convert(picture, columns, rows, "yuvj444p" if _is_full_range(picture) else "yuv444p")
            return self._display.upright(self._to_colour([_plane(picture, index) for index in range(3)]))
        if (picture.width, picture.height) != (columns, rows):
            picture = _convert(picture, columns, rows, picture.format.name)
        return self._display.upright(_convert(picture, columns, rows, "rgb24").to_ndarray())

    def thumbnail(self, width: int, height: int) -> NDArray:
        """`luma` upright and squeezed to this size, far more cheaply than `rgb`."""
        columns, rows = (height, width) if self._display.transposed else (width, height)
        return self._display.upright(_pixels.shrink(self.luma, columns, rows))

    def crop(self, matrix: ArrayLike, size: tuple[int, int]) -> NDArray:
        """Cut out a part of the picture, and convert only that to colour.

        Args:
            matrix: (2, 3), the affine map from the crop's pixels to display pixels.
            size: The crop's width and height.

        Returns:
            (height, width, 3) uint8 RGB. Outside the picture, its border is repeated.
        """
        import cv2  # slow to load, and finding shots has no need of it

        picture = self._standard
        to_display = np.vstack([matrix, (0, 0, 1)])
        planes = []
        for index in range(3):
            plane = _plane(picture, index)
            warp = _to_plane(self._display, plane.shape[1], plane.shape[0])[:2] @ to_display
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            planes.append(cv2.warpAffine(plane, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
        return self._to_colour(planes)

    def _to_colour(self, planes: list[NDArray]) -> NDArray:
        """RGB from Y, U and V planes of one size."""
        import cv2

        return cv2.transform(cv2.merge(planes), _to_rgb(self._matrix, _is_full_range(self._standard)))


def _is_full_range(picture: VideoFrame) -> bool:
    return picture.color_range == FULL_RANGE or "j" in picture.format.name


def is_combed(picture: VideoFrame) -> bool:
    """Whether alternate rows show different moments, which a file need not say."""
    return picture.format.name in PLANAR and _pixels.combing(_plane(picture, 0)) > MIN_COMBING


def _remapped(picture: VideoFrame, row_step: int, tables: tuple[NDArray, ...]) -> VideoFrame:
    """A copy of every `row_step`th row, with each plane's values looked up in its table."""
    copy = _empty_like(picture, picture.width, picture.height // row_step)
    for index, table in enumerate(tables):
        rows = _plane(copy, index)
        _pixels.look_up(_plane(picture, index)[::row_step][: len(rows)], table, rows)
    return copy


def _one_eye(picture: VideoFrame, eye: Eye) -> VideoFrame:
    part = _empty_like(picture, max(picture.width // eye.columns, 1), max(picture.height // eye.rows, 1))
    for index in range(3):
        source, target = _plane(picture, index), _plane(part, index)
        rows, columns = target.shape
        top = eye.row * (source.shape[0] - rows)
        left = eye.column * (source.shape[1] - columns)
        target[:] = source[top : top + rows, left : left + columns]
    return part


def _halves_evenly(picture: VideoFrame) -> bool:
    return picture.width % 4 == picture.height % 4 == 0  # its chroma too


def _halved(picture: VideoFrame) -> VideoFrame:
    half = _empty_like(picture, picture.width // 2, picture.height // 2)
    for index in range(3):
        _pixels.halve(_plane(picture, index), _plane(half, index))
    return half


def _empty_like(picture: VideoFrame, width: int, height: int) -> VideoFrame:
    empty = VideoFrame(width, height, picture.format.name)
    empty.colorspace, empty.color_range = picture.colorspace, picture.color_range
    return empty


@cache
def _tone_curves() -> tuple[NDArray, ...]:
    """Tables for Y, U and V that give HDR (SMPTE ST 2084) about the look that the face models learnt from."""
    codes = np.arange(256)
    m1, m2, c1, c2, c3 = 0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875  # the standard's names
    signal = np.clip((codes - 16) / 219, 0, 1) ** (1 / m2)
    nits = 10_000 * (np.maximum(signal - c1, 0) / (c2 - c3 * signal)) ** (1 / m1)
    luma = 16 + 219 * (nits / (nits + 100)) ** (1 / 2.4)
    chroma = np.clip(128 + 2 * (codes - 128), 16, 240)  # the curve's slope at skin tones
    return tuple(np.rint(table).astype(np.uint8) for table in (luma, chroma, chroma))


def _plane(picture: VideoFrame, index: int) -> NDArray:
    plane: Any = picture.planes[index]
    return np.ndarray((plane.height, plane.width), np.uint8, plane, strides=(plane.line_size, 1))


def _convert(picture: VideoFrame, width: int, height: int, format: str) -> VideoFrame:
    # Setting a scaler up costs more than running it, and a scaler serves one thread.
    if not hasattr(_local, "scaler"):
        _local.scaler = lru_cache(maxsize=8)(lambda *_: VideoReformatter())
    scaler = _local.scaler(picture.width, picture.height, picture.format.name, width, height, format)
    return scaler.reformat(picture, width, height, format, interpolation="AREA", threads=1)


@lru_cache(maxsize=64)
def _to_plane(display: Display, columns: int, rows: int) -> NDArray:
    """The 3x3 matrix from display pixels to those of a plane of this size."""
    x = np.array([1, 0, 0.5]) / display.width  # as shares of the picture
    y = np.array([0, 1, 0.5]) / display.height
    one = np.array([0, 0, 1.0])
    if display.flip_x:
        x = one - x
    if display.flip_y:
        y = one - y
    if display.transposed:
        x, y = y, x
    matrix = np.array([x * columns - one / 2, y * rows - one / 2, one])
    matrix.flags.writeable = False
    return matrix


@cache
def _to_rgb(number: int, full_range: bool) -> NDArray:
    """The 3x4 matrix from 8-bit YUV to RGB, for the colour matrix with this number."""
    red, blue = LUMA_WEIGHTS.get(number, BT601)
    to_red = np.array([1, 0, 2 - 2 * red])
    to_blue = np.array([1, 2 - 2 * blue, 0])
    to_green = ([1, 0, 0] - red * to_red - blue * to_blue) / (1 - red - blue)
    gains = 1 if full_range else 255 / np.array([219, 224, 224])
    black = [0 if full_range else 16, 128, 128]
    matrix = OTHER_MATRICES.get(number, np.array([to_red, to_green, to_blue])) * gains
    return np.column_stack([matrix, -matrix @ black])
