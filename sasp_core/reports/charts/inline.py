"""Pictures as text that a page can hold. It is apart from `pictures` so that the first screen loads no OpenCV."""

import base64
import io

from PIL import Image


def data_url(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=82)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()
