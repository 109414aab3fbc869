"""Videos. One pass decodes each, and keeps the frames that are sampled."""

import io
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import av
import numpy as np
from av.container import InputContainer
from PIL import Image

from sasp_core.dataset.files.containers.contents import Contents, Source
from sasp_core.dataset.files.containers.repacked import Put, Repacked
from sasp_core.settings import FRAME_RATE, ReadOptions

_FORMATS = "mov,avi,matroska,mpeg,mpegts,asf"
"""Whatever its suffix, a playlist would make FFmpeg open other files and addresses."""

_TIMES = "times.json"
_QUALITY = 92
_BLANK = 8  # grey levels between a frame's darkest and brightest values
_USUAL_RATE = 25


class Video:
    """A frame's number is its place among all the frames, from 0."""

    def __init__(self, source: Source) -> None:
        self.source, self.repacked = source, Repacked(source, self._sample)

    def contents(self, options: ReadOptions) -> Contents:
        return self.repacked.contents(str(options.frame_rate))

    def open(self, member: str) -> IO[bytes]:
        """The cache lacks a frame if the video was last sampled at another rate."""
        with suppress(KeyError):
            return self.repacked.open(member)
        size, times = json.load(self.repacked.open(_TIMES))
        for time in dict.fromkeys([times[int(member)], None]):  # not every video can be sought in
            with self._opened() as video:
                if time is not None:
                    video.seek(time, stream=video.streams.video[0])
                for number, frame in enumerate(_frames(video, [])):
                    if number == int(member) if time is None else frame.pts == time:
                        return io.BytesIO(_as_jpeg(_upright(frame).resize(size)))
        raise ValueError(f"it has no frame {member}")

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        with (
            self.source.open() as file,
            av.open(file, "r", container_options={"format_whitelist": _FORMATS}, metadata_errors="replace") as video,
        ):
            if not video.streams.video:
                raise ValueError("it has sound only")
            video.streams.video[0].thread_type = "AUTO"
            yield video

    def _sample(self, put: Put, rate: str) -> Contents:
        """Blank frames are passed over, as they would link every video that fades to black."""
        contents, times, errors, last_slot = Contents(), [], list[str](), -1
        with self._opened() as video:
            stream = video.streams.video[0]
            per_second = float(stream.average_rate or stream.guessed_rate or _USUAL_RATE)
            for number, frame in enumerate(_frames(video, errors)):
                times.append(frame.pts)
                if (slot := math.floor(number * float(rate or FRAME_RATE) / per_second + 1e-6)) == last_slot:
                    continue
                last_slot, picture = slot, _upright(frame)
                if np.ptp(picture.getextrema()) > _BLANK:
                    contents.size = contents.size or picture.size
                    contents.pictures.append(str(number))
                    with put(str(number)) as file:
                        file.write(_as_jpeg(picture.resize(contents.size)))
            declared = stream.frames or (video.duration or 0) / av.time_base * per_second
        if not contents.pictures:
            raise ValueError("all its frames are blank" if times else "none of its frames can be decoded")
        if errors or len(times) < 0.9 * declared - per_second:
            contents.faults.append(("", f"it is damaged or cut short: only {len(times):,} frames can be decoded"))
        with put(_TIMES) as file:
            file.write(json.dumps([contents.size, times]).encode())
        return contents


def _frames(video: InputContainer, errors: list[str]) -> Iterator[av.VideoFrame]:
    """All that can be decoded."""
    try:
        for packet in video.demux(video.streams.video[0]):
            try:
                yield from packet.decode()
            except av.InvalidDataError as error:
                errors.append(str(error))
    except av.InvalidDataError as error:
        errors.append(str(error))


def _upright(frame: av.VideoFrame) -> Image.Image:
    """Phones store a film sideways, with the angle beside it."""
    picture = frame.to_image()
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture


def _as_jpeg(picture: Image.Image) -> bytes:
    picture.save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
    return file.getvalue()
