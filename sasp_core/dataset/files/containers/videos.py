"""Videos. One pass decodes each, and keeps the frames that are sampled."""

import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from sasp_core.dataset.files.containers.contents import Contents, Source
from sasp_core.dataset.files.containers.repacked import Put, Repacked
from sasp_core.settings import FRAME_RATE, ReadOptions

_FORMATS = "mov,avi,matroska,mpeg,mpegts,asf,flv,ogg"
"""Whatever its suffix, a playlist would make FFmpeg open other files and addresses."""

_INDEX = "index.json"
_QUALITY = 92
_BLANK = 8  # grey levels between a frame's darkest and brightest values
_USUAL_RATE = 25
_SLACK = 0.0006  # seconds; some formats round times to a thousandth


class Video:
    """A frame's number is its place among all the frames, from 0."""

    def __init__(self, source: Source) -> None:
        self.source, self.repacked = source, Repacked(source, self._sample)

    def contents(self, options: ReadOptions) -> Contents:
        """Frames of earlier rates stay, as stored splits may name them."""
        rate = str(options.frame_rate)
        contents = self.repacked.contents(" ".join(sorted({*self.repacked.variant().split(), rate})))
        numbers = json.load(self.repacked.open(_INDEX))["sampled"][rate]
        if not numbers:
            raise ValueError("all its frames are blank")
        return replace(contents, pictures=list(map(str, numbers)), aliases=_aliases(self.source.path))

    def open(self, member: str) -> IO[bytes]:
        """The cache lacks a frame of another rate than the usual if it was emptied, or is another machine's."""
        with suppress(KeyError):
            return self.repacked.open(member)
        size, times = self.repacked.contents(None).size, json.load(self.repacked.open(_INDEX))["times"]
        for time in dict.fromkeys([times[int(member)], None]):  # not every video can be sought in
            with self._opened() as video:
                if time is not None:
                    video.seek(time, stream=video.streams.video[0])
                for number, frame in enumerate(_Pass(video)):
                    if number == int(member) if time is None else frame.pts == time:
                        return io.BytesIO(_as_jpeg(_upright(frame).resize(size or (frame.width, frame.height))))
        raise ValueError(f"it has no frame {member}")

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        with self.source.open() as file, av.open(file, "r", container_options={"format_whitelist": _FORMATS}) as video:
            if not video.streams.video:
                raise ValueError("it has sound only")
            video.streams.video[0].cctx.thread_type = "AUTO"
            yield video

    def _sample(self, put: Put, rates: str) -> Contents:
        """The first frame in each part of a second. Blank ones would link every video that fades to black."""
        contents, times = Contents(), []
        sampled: dict[str, list[int]] = {rate: [] for rate in rates.split() or [str(FRAME_RATE)]}
        last_slot = dict.fromkeys(sampled, -1)
        with self._opened() as video:
            for number, frame in enumerate(frames := _Pass(video)):
                times.append(frame.pts)
                slots = {rate: math.floor((frames.seconds + _SLACK) * float(rate)) for rate in sampled}
                if not (due := {rate: slot for rate, slot in slots.items() if slot > last_slot[rate]}):
                    continue
                last_slot, picture = last_slot | due, _upright(frame)
                if np.ptp(picture.reduce(2).getextrema()) > _BLANK:
                    contents.size = contents.size or picture.size
                    for rate in due:
                        sampled[rate].append(number)
                    with put(str(number)) as file:
                        file.write(_as_jpeg(picture.resize(contents.size)))
            if not times:
                raise ValueError("none of its frames can be decoded")
            if not frames.is_whole:
                contents.faults.append(("", f"it is damaged or cut short: only {len(times):,} frames can be decoded"))
        with put(_INDEX) as file:
            file.write(json.dumps({"sampled": sampled, "times": times}).encode())
        return contents


class _Pass:
    """All the frames that can be decoded."""

    def __init__(self, video: InputContainer) -> None:
        self.video, self.stream, self.has_errors = video, video.streams.video[0], False
        self.seconds = 0.0  # from the first frame to the latest
        self._end = 0.0  # of any stream

    @property
    def is_whole(self) -> bool:
        start, length = ((one or 0) / av.time_base for one in (self.video.start_time, self.video.duration))
        return not self.has_errors and self._end - start >= 0.9 * length - 1

    def __iter__(self) -> Iterator[av.VideoFrame]:
        first, per_second = None, float(self.stream.average_rate or _USUAL_RATE)
        for number, frame in enumerate(self._decoded()):
            time = number / per_second if frame.time is None else frame.time
            first = time if first is None else first
            self.seconds, self._end = time - first, max(self._end, time)
            yield frame

    def _decoded(self) -> Iterator[av.VideoFrame]:
        try:
            for packet in self.video.demux():
                if packet.pts is not None and packet.time_base:
                    self._end = max(self._end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
                try:
                    yield from self.stream.decode(packet) if packet.stream is self.stream else ()
                except av.InvalidDataError:
                    self.has_errors = True
        except av.InvalidDataError:
            self.has_errors = True


def _aliases(path: str) -> list[str]:
    """Kinetics' tables name `ID_000004_000014.mp4` by its id."""
    return re.findall(r"([^/\\#]+)_\d{6}_\d{6}\.\w+$", path)


def _upright(frame: av.VideoFrame) -> Image.Image:
    """Phones store a film sideways, with the angle beside it."""
    picture = frame.to_image()
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture


def _as_jpeg(picture: Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
    return file.getvalue()
