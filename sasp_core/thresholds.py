"""What counts as alike. The table of constants in docs/method.md says how each was chosen."""

IMAGE_SIZE = 112
"""The side at which DINOv2 sees an image. The cosines below are for it, and serve up to 224."""

FLOOR = 0.8
"""Unrelated photos stay under this cosine. It bounds scenes and the automatic τ, so they are split as if at random."""

OUTLIER_MARGIN = 0.05
"""So far under the floor, an unusual view still joins an established scene."""

NEAR_COPIES = 0.99
"""Above it, a link is worth whatever imbalance it brings."""

CUTOFFS = {112: 0.92, 224: 0.95}
"""By image size, the cosine of a lookalike. The paper's is that at 224. It is the audit's own, and never τ."""

RELATIVE_FLOOR = 0.7
"""The least cosine of two relatives."""

RELATIVE_BARS = {30: 2.4, 450: 3.77, 1600: 5.1, 20_000: 6.6}
"""By the number of images, the deviations by which two relatives stand out from their other neighbours."""

INDIVIDUAL_DETAIL = 0.0055
"""The shared information that proves an overlap. Signs of one design reach 0.004, and the same ground 0.009."""

CLIP_MARGIN = 0.1
"""By this much, a clip of the same recording is nearer than any video of another frame size."""
