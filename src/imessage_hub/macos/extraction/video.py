"""One frame of a video: by AVFoundation on a Mac, and by FFmpeg elsewhere."""

import io
import sys
from pathlib import Path
from typing import Any

from PIL import Image

from imessage_hub.core.errors import BadArgument, UnsafeMedia
from imessage_hub.macos.pictures import LONGEST_SIDE, MAX_PIXELS, as_jpeg, refuse_if_huge

_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free", b"skip")
_TICKS = 600


def frame_picture(path: Path, seconds: str, max_bytes: str) -> bytes:
    # Both engines would follow a playlist to other files and addresses, so neither is shown one.
    with path.open("rb") as file:
        if file.read(8)[4:] not in _FIRST_BOXES:
            raise UnsafeMedia("Only MP4, QuickTime and 3GP videos can be shown. Ask for the original.")
    frame = _avfoundation if sys.platform == "darwin" else _ffmpeg
    return as_jpeg(frame(path, float(seconds)), int(max_bytes))


def _check_time(seconds: float, length: float) -> None:
    if not 0 <= seconds <= round(length, 2):
        raise BadArgument(f"This video is {round(length, 2):g} seconds long.")


def _ffmpeg(path: Path, seconds: float) -> Image.Image:
    import av

    limits = {"protocol_whitelist": "none", "enable_drefs": "0", "max_pixels": str(MAX_PIXELS)}
    with path.open("rb") as file, av.open(file, "r", format="mov", options=limits) as video:
        if not video.streams.video:
            raise UnsafeMedia("This file has no picture.")
        stream: Any = video.streams.video[0]
        refuse_if_huge(stream.width, stream.height)
        _check_time(seconds, (video.duration or 0) / av.time_base)
        wanted = (stream.start_time or 0) + round(seconds / stream.time_base)
        video.seek(wanted, stream=stream)  # to the key frame before it
        frames: Any = video.decode(stream)
        shown = next(frames)
        for frame in frames:
            if frame.pts > wanted:
                break
            shown = frame
        image: Image.Image = shown.to_image()
        return image.rotate(shown.rotation, expand=True)


def _avfoundation(path: Path, seconds: float) -> Image.Image:
    import AppKit
    import AVFoundation
    import CoreMedia
    import Foundation

    # A QuickTime file can refer to other files.
    alone = {AVFoundation.AVURLAssetReferenceRestrictionsKey: AVFoundation.AVAssetReferenceRestrictionForbidAll}
    asset = AVFoundation.AVURLAsset.URLAssetWithURL_options_(Foundation.NSURL.fileURLWithPath_(str(path)), alone)
    tracks = asset.tracksWithMediaType_(AVFoundation.AVMediaTypeVideo)
    if not tracks:
        raise UnsafeMedia("This file has no picture, or is damaged.")
    refuse_if_huge(*map(int, tracks[0].naturalSize()))
    length = CoreMedia.CMTimeGetSeconds(asset.duration())
    _check_time(seconds, length)
    generator = AVFoundation.AVAssetImageGenerator.assetImageGeneratorWithAsset_(asset)
    generator.setAppliesPreferredTrackTransform_(True)
    generator.setMaximumSize_((LONGEST_SIDE, LONGEST_SIDE))
    generator.setRequestedTimeToleranceBefore_(CoreMedia.kCMTimeZero)
    generator.setRequestedTimeToleranceAfter_(CoreMedia.kCMTimeZero)
    # The sound can outlast the picture, and there is no frame at the very end.
    last = max(0, CoreMedia.CMTimeGetSeconds(CoreMedia.CMTimeRangeGetEnd(tracks[0].timeRange())) - 0.01)
    time = CoreMedia.CMTimeMakeWithSeconds(min(seconds, last), _TICKS)
    frame = generator.copyCGImageAtTime_actualTime_error_(time, None, None)[0]
    if frame is None:
        raise UnsafeMedia("macOS could not show this video; it may be damaged. Ask for the original.")
    bitmap = AppKit.NSBitmapImageRep.alloc().initWithCGImage_(frame)
    return Image.open(
        io.BytesIO(bytes(bitmap.representationUsingType_properties_(AppKit.NSBitmapImageFileTypePNG, {})))
    )
