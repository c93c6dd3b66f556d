"""The figures by which a section's fit is judged, and the doubts that they raise."""

from pydantic import BaseModel, ConfigDict

# A lead is a difference of log likelihoods.
CLEAR_LEAD = 4.0


class Quality(BaseModel):
    """`docs/histology.md` explains each figure."""

    model_config = ConfigDict(frozen=True)

    wall_dice: float
    lumen_dice: float
    outline_distance_mm: float
    outline_distance_95_mm: float
    jacobian_min: float
    jacobian_max: float
    squeeze: float
    texture_match: float
    landmarks: int
    landmark_error_mm: float | None
    left_out_error_mm: float | None
    pose_lead: float
    position_error_mm: float
    covered: float
    mirrored: bool
    pixel_mm: float
    pixel_size_estimated: bool
    shrinkage: float | None
    outlines_found: bool
    lumen_uncertain: bool = False
    unstained: float = 0.0
    unedited_lead: float = 0.0

    @property
    def doubts(self) -> list[str]:
        checks = {
            "it fits clearly better without your flip, landmarks or outline": self.unedited_lead
            >= CLEAR_LEAD,
            "its lumen is open or hard to find, so outline it": self.lumen_uncertain,
            "much of its outlined wall is bare glass": self.unstained > 0.4
            and not self.outlines_found,
            "it reaches beyond the MRI or its mask": self.covered < 0.6,
            "the outlines agree poorly": min(self.wall_dice, self.lumen_dice) < 0.8
            or self.outline_distance_95_mm > 0.5,
            "it is strongly deformed": self.jacobian_min < 0.35
            or self.jacobian_max > 2.5
            or self.squeeze < 0.7,
            "another turn or mirror image fits almost as well": self.pose_lead < CLEAR_LEAD,
            "its place along the artery is uncertain": self.position_error_mm > 0.25,
            "a landmark is far from its partner": (self.landmark_error_mm or 0) > 0.6,
            "its size does not suit the MRI": not -0.15 < (self.shrinkage or 0) < 0.4,
        }
        return [doubt for doubt, applies in checks.items() if applies]
