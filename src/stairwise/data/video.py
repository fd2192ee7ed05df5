"""Reading and writing video files, frame-exactly."""

import math
from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from io import BufferedReader
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from stairwise.data.frames import Frames, Size, evenly, runs_through
from stairwise.data.lfs import refuse_pointer
from stairwise.errors import InputError

# Naming the containers keeps FFmpeg from following a playlist, disguised as a video, to other files.
_CONTAINERS = {"format_whitelist": "mov,mp4,matroska,webm,avi"}
_NO_DECODER = {"codec_whitelist": "none"}
_ENCODERS = {
    # Episodes are encoded side by side, a thread each.
    "h264": ("libx264", {"crf": "18", "preset": "superfast", "bf": "0", "threads": "1"}),
    "av1": ("libsvtav1", {"crf": "25", "preset": "12"}),
}
_HD_COLOURS = (1, 9)
"""FFmpeg's numbers for BT.709 and BT.2020."""

_SMALL = 128
_TOLERANCE = 5e-5
"""Seconds by which a frame may be off its time. LeRobot allows 1e-4."""


class Codec(NamedTuple):
    name: str
    pixels: str


class Video(Frames):
    """An episode's frames in a video file.

    The file's own whole-number timestamps decide which frames those are, so nothing drifts in a long file.

    Args:
        span: where the episode lies in a file that holds several, in seconds, with half a frame of margin
            taken off both ends. None means the whole file.
    """

    __slots__ = ("_span",)

    def __init__(self, file: Path, span: tuple[float, float] | None = None) -> None:
        super().__init__(file, span)
        self._span = span

    def count(self) -> int:
        with self.open(only_times=True) as container:
            return len(self._timestamps(container))

    def read(self, start: int, stop: int, size: Size | None = None) -> Iterator[np.ndarray]:
        run = range(start, stop)
        return (image for _, image in self._read([run], run, size))

    def pick(self, numbers: Sequence[int], size: Size | None = None) -> Iterator[tuple[int, np.ndarray]]:
        """The file is opened and indexed once, however far apart the frames are."""
        return self._read(runs_through(numbers), set(numbers), size) if len(numbers) else iter(())

    def _read(self, runs: list[range], kept: Container[int], size: Size | None) -> Iterator[tuple[int, np.ndarray]]:
        reformatter = VideoReformatter()
        with self.open() as container:
            for number, frame in _decode_runs(container, self._timestamps(container), runs, kept):
                yield number, _upright(frame, size, reformatter)

    def rate(self) -> float | None:
        with self.open() as container:
            times, unit = self._timestamps(container), container.streams.video[0].time_base
        return float((len(times) - 1) / ((times[-1] - times[0]) * unit)) if unit and len(set(times)) > 1 else None

    def stretch(self, start: int, stop: int) -> "Video":
        """Frames `start` to `stop` - 1, as a video of their own."""
        with self.open() as container:
            times, unit = self._timestamps(container), container.streams.video[0].time_base or 1
        return Video(self.file, (float((times[start] - 0.5) * unit), float((times[stop - 1] + 0.5) * unit)))

    def codec(self) -> Codec | None:
        """The codec, if it is one that Stairwise can also write."""
        with self.open() as container:
            codec = _codec_of(container)
        return codec if codec.name in _ENCODERS and codec.pixels in ("yuv420p", "yuv444p") else None

    def copy(self, path: Path, length: int, fps: float, size: Size, codec: Codec, samples: int) -> list[np.ndarray]:
        """Write the first `length` frames to an MP4 as they are, and return `spread(length, samples)`.

        Returns none unless they start on a key frame, need no other frames, and already have this rate, size and codec.
        """
        with self.open() as source:
            stream, wanted = source.streams.video[0], self._timestamps(source)[:length]
            seconds = (np.array(wanted) - wanted[0]) * float(stream.time_base or 0)
            on_time = np.abs(seconds - np.arange(length) / fps).max() < _TOLERANCE
            if (
                not on_time
                or _lacks_times(source)
                or (stream.height, stream.width) != size
                or _codec_of(source) != codec
            ):
                return []
            numbers = evenly(length, samples)
            frames = [frame for _, frame in _decode_runs(source, wanted, runs_through(numbers), numbers)]
            if frames[0].rotation:
                return []
            source.seek(wanted[0], stream=stream)
            packets = dropwhile(lambda packet: packet.pts != wanted[0], source.demux(stream))
            copied: list[int] = []
            with av.open(str(path), "w", format="mp4") as target:
                track = target.add_stream_from_template(stream, opaque=True)
                track.time_base = stream.time_base
                for packet in islice(packets, length):
                    if packet.pts is None or packet.dts is None or not (copied or packet.is_keyframe):
                        break
                    copied.append(packet.pts)
                    packet.stream, packet.pts, packet.dts = track, packet.pts - wanted[0], packet.dts - wanted[0]
                    target.mux(packet)
        reformatter = VideoReformatter()
        return [_upright(frame, None, reformatter) for frame in frames] if sorted(copied) == wanted else []

    @contextmanager
    def open(self, only_times: bool = False) -> Iterator[InputContainer]:
        try:
            with self.file.open("rb") as raw, _parse(raw, only_times) as container:
                if not container.streams.video:
                    raise InputError("holds no video")
                if container.streams.video[0].codec_context is None:
                    raise InputError("cannot be decoded (its codec is unknown, or its header is cut off)")
                yield container
        except av.FFmpegError as error:
            if isinstance(error, OSError):  # The disk's fault, not the video's.
                raise
            raise InputError(f"cannot be decoded ({error.strerror})") from None

    def packets(self, container: InputContainer) -> Iterator[tuple[av.Packet, bool]]:
        """Packets in decoding order from the key frame before the episode, and whether each belongs to it."""
        stream = container.streams.video[0]
        low, high = -math.inf, math.inf
        if self._span and stream.time_base:
            low, high = (math.ceil(Fraction(seconds) / stream.time_base) for seconds in self._span)
        for packet in container.demux(stream) if low == -math.inf else _demux_from(container, max(int(low), 0)):
            if packet.dts is not None and packet.dts >= high:
                return
            if packet.pts is not None:
                yield packet, low <= packet.pts < high and not packet.is_discard and not packet.is_corrupt

    def _timestamps(self, container: InputContainer) -> list[int]:
        return sorted(packet.pts or 0 for packet, belongs in self.packets(container) if belongs)


def _parse(raw: BufferedReader, only_times: bool) -> InputContainer:
    if not (head := raw.peek(8)):
        raise InputError("cannot be decoded (the file is empty)")
    # Opening decodes a frame, which costs more than reading all the packets. Only MP4 states their times without it.
    options = _CONTAINERS | (_NO_DECODER if only_times and head[4:8] == b"ftyp" else {})
    try:
        # Some cameras write their names in an encoding of their own.
        return av.open(raw, "r", container_options=options, metadata_errors="replace")
    except av.FFmpegError as error:  # It reports some cut-off headers as a fault of the disk.
        refuse_pointer(Path(raw.name))
        raise InputError(f"cannot be decoded ({error.strerror})") from None


def _lacks_times(container: InputContainer) -> bool:
    """AVI stores no display times. Those that FFmpeg makes up for H.264 and HEVC are in decoding order."""
    context = container.streams.video[0].codec_context
    return container.format.name == "avi" and context.has_b_frames and context.codec.canonical_name in ("h264", "hevc")


def _decode_runs(
    container: InputContainer, times: list[int], runs: list[range], kept: Container[int]
) -> Iterator[tuple[int, av.VideoFrame]]:
    # Episodes are decoded side by side, which beats threads inside one decoder.
    container.streams.video[0].codec_context.thread_count = 1
    for run in runs:
        yield from ((n, frame) for n, frame in enumerate(_decode_run(container, times, run), run.start) if n in kept)


def _decode_run(container: InputContainer, times: list[int], run: range) -> Iterator[av.VideoFrame]:
    wanted, done = times[run.start : run.stop], 0
    if wanted and len(wanted) == len(run):
        for frame in _decode_from(container, wanted[0]):
            if frame.pts is None or frame.pts < wanted[done]:
                continue
            if frame.pts > wanted[done] or frame.is_corrupt:
                break
            yield frame
            done += 1
            if done == len(wanted):
                return
    raise InputError(f"frame {run.start + done} is missing or damaged")


def _decode_from(container: InputContainer, time: int) -> Iterator[av.VideoFrame]:
    """Frames in the order in which they are shown, from one at or before `time`."""
    stream = container.streams.video[0]
    if not _lacks_times(container):
        yield from chain.from_iterable(map(stream.decode, _demux_from(container, time)))
        return
    # Frames can only be counted off, and from the very start: after a seek, the decoder may drop some unannounced.
    times: deque[int] = deque()
    for packet in _demux_from(container, 0):
        if packet.pts is not None:
            times.append(packet.pts)
        for frame in stream.decode(packet)[: len(times)]:
            frame.pts = times.popleft()
            yield frame


def _demux_from(container: InputContainer, time: int) -> Iterator[av.Packet]:
    """Packets from a key frame that is shown at or before `time`.

    A seek may land on one that is decoded before then but shown after, as in the open groups of a phone's HEVC.
    """
    stream, back = container.streams.video[0], 0
    start = stream.start_time or 0
    while True:
        container.seek(max(time - back, start), stream=stream)
        packets = container.demux(stream)
        first = list(islice(packets, 1))
        late = (first[0].pts or 0) - time if first else 0
        if late <= 0 or time - back <= start:
            return chain(first, packets)
        back = 2 * back + late


def _upright(frame: av.VideoFrame, size: Size | None, reformatter: VideoReformatter) -> np.ndarray:
    """A frame as a player shows it. A phone stores the sensor's picture, with a flag that says how to turn it."""
    turns = round(frame.rotation / 90) % 4
    height, width = (size[::-1] if turns % 2 else size) if size else (frame.height, frame.width)
    method = "AREA" if (height, width) != (frame.height, frame.width) else None
    # PyAV heeds the frame's colour space only when it is asked for another, and must then be told of a full range.
    space = Colorspace.ITU601 if frame.colorspace in _HD_COLOURS else None
    full = ColorRange.JPEG if frame.color_range == ColorRange.JPEG else None
    image = reformatter.reformat(
        frame, width, height, "rgb24", dst_colorspace=space, interpolation=method, src_color_range=full
    ).to_ndarray()
    return np.ascontiguousarray(np.rot90(image, turns)) if turns else image


def _codec_of(container: InputContainer) -> Codec:
    context = container.streams.video[0].codec_context
    return Codec(context.codec.canonical_name, context.pix_fmt or "")


def default_codec(size: Size) -> Codec:
    """H.264, with full colour resolution for odd sizes and for small images, where an object is a few pixels."""
    return Codec("h264", "yuv444p" if min(size) < _SMALL or size[0] % 2 or size[1] % 2 else "yuv420p")


def encode(frames: Iterable[np.ndarray], path: Path, fps: float, size: Size, codec: Codec | None = None) -> None:
    """Write RGB frames to an MP4. Like LeRobot's, every second frame is a key frame, for quick seeks."""
    codec = codec or default_codec(size)
    encoder, options = _ENCODERS[codec.name]
    options = options | {"g": "2", "crf": "14" if min(size) < _SMALL else options["crf"]}
    reformatter = VideoReformatter()
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream(encoder, rate=Fraction(fps).limit_denominator(1001), options=options)
        assert isinstance(stream, av.VideoStream)
        (stream.height, stream.width), stream.pix_fmt = size, codec.pixels
        for number, image in enumerate(frames):
            frame = reformatter.reformat(av.VideoFrame.from_ndarray(image, "rgb24"), format=codec.pixels)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
