"""Every figure that is shown, with its budget where it has one."""

from collections.abc import Mapping
from typing import NamedTuple


class Row(NamedTuple):
    what: str
    figure: str
    unit: str
    most: float | None = None
    least: float | None = None
    over: str | None = None  # another figure: the budget is then for the ratio of the two

    def cells(self, figures: Mapping[str, float]) -> list[str]:
        value = figures[self.figure]
        cells = [self.what, f"{_number(value)} {self.unit}"]
        limit = self.most or self.least
        if not limit:
            return [*cells, "", ""]
        budget = f"{'at most' if self.most else 'at least'} {_number(limit)}"
        if not self.over:
            return [*cells, f"{budget} {self.unit}", self._outcome(value)]
        budget += f" times {_OF[self.over]}"
        if self.over not in figures:
            return [*cells, budget, "not compared"]
        ratio = value / figures[self.over]
        return [*cells, budget, f"{self._outcome(ratio)}: {_number(ratio)}"]

    def _outcome(self, value: float) -> str:
        return "met" if (self.least or 0) <= value <= (self.most or value) else "**MISSED**"


_OF = {
    "peer_ms": "the peer",
    "decision_ms": "the median",
    "lbp_ms": "scikit-image's",
    **dict.fromkeys(("enrol_s", "identify_s", "check_s", "audit_100000_mb"), "the row above"),
}
ROWS = (
    Row("The peer: YuNet, Silent-Face and SFace, 640x480", "peer_ms", "ms"),
    Row("Silent-Face's networks in it", "peer_liveness_networks", "of 2"),
    Row("**A whole decision**, 640x480, median", "decision_ms", "ms", 0.5, over="peer_ms"),
    Row("Its 99th percentile", "decision_p99_ms", "ms", 2, over="decision_ms"),
    Row("**After the last frame**, median", "after_last_frame_ms", "ms", 0.25, over="peer_ms"),
    Row("A whole decision on 16-bit linear frames", "decision_linear_ms", "ms"),
    Row("Of 8-bit sRGB frames", "decision_srgb_ms", "ms"),
    Row("Of faces at 35 to 45 cm", "decision_near_ms", "ms"),
    Row("Of the door's own crops", "decision_crop_ms", "ms"),
    Row("Search of 10,000 people", "search_ms", "ms", 0.5),
    Row("LBP descriptor, 186x224: scikit-image", "lbp_ms", "ms"),
    Row("LBP descriptor: ours", "own_lbp_ms", "ms"),
    Row("One IB map of that crop", "ib_map_ms", "ms", 0.1, over="lbp_ms"),
    Row("Registering and cutting its two crops", "ib_crops_ms", "ms"),
    Row("Raw buffer to a frame, at 55 cm", "raw_frame_ms", "ms", 1),
    Row("Raw buffer to a frame, at 35 cm", "raw_frame_near_ms", "ms", 1),
    Row("Last frame to relay, with the journal's write", "last_frame_to_relay_ms", "ms"),
    Row("Face in view to relay, median indoors", "face_to_relay_ms", "ms"),
    Row("Median in the dark", "face_to_relay_dark_ms", "ms"),
    Row("**95th percentile of both**", "face_to_relay_p95_ms", "ms", 350),
    Row("The first visit after a start", "first_visit_ms", "ms"),
    Row("A card to an OSDP panel, median", "osdp_card_ms", "ms"),
    Row("The slowest of 100", "osdp_card_most_ms", "ms", 100),
    Row("A Wiegand pulse on the virtual Pi, median", "wiegand_pulse_us", "us", 100),
    Row("Wiegand frames abandoned, for 40 cards", "wiegand_abandoned", "frames"),
    Row("Nobody at the door", "idle_cpu_percent", "% of a core", 3),
    Row("Nobody at the door, in the dark", "idle_dark_cpu_percent", "% of a core", 3),
    Row("**Peak memory** with 2,000 people", "door_peak_pss_mb", "MB", 180),
    Row("Of that, files that the kernel may drop", "door_peak_files_mb", "MB"),
    Row("From the daemon's start until it is online", "online_s", "s"),
    Row("From its start until it watches", "ready_s", "s", 1),
    Row("YuNet and SFace: 12-megapixel JPEGs", "peer_photos_per_s", "a second"),
    Row("Enrolment of the same", "photos_per_s", "a second"),
    Row("`enrol` of 300 people, besides their photos", "enrol_s", "s"),
    Row("`enrol` of 3,000", "enrol_10x_s", "s", 11, over="enrol_s"),
    Row("`identify`: 10 such JPEGs, 300 people", "identify_s", "s"),
    Row("`identify`: 100, and 3,000", "identify_10x_s", "s", 11, over="identify_s"),
    Row("`check`: 10 bursts of 16-bit PNGs", "check_s", "s"),
    Row("`check`: 100", "check_10x_s", "s", 11, over="check_s"),
    Row("`enrol` of 2,000 who are unchanged", "import_unchanged_tenth_s", "s"),
    Row("Of 20,000", "import_unchanged_s", "s", 3),
    Row("Of 20,000 who each have a new end date", "import_changed_s", "s", 3),
    Row("Of 20,000 newcomers with cards", "import_first_s", "s", 3),
    Row("`people revoke` among 2,000, before its sync", "revoke_tenth_s", "s"),
    Row("Among 20,000", "revoke_s", "s", 0.3),
    Row("A search or an edit among them, the slowest", "site_call_ms", "ms", 200),
    Row("Adding one face to theirs, besides its photo", "site_add_face_ms", "ms", 200),
    Row("`sync` of 10,000 people, until applied", "sync_10000_s", "s", 2),
    Row("`audit`: verify and export 1,000,000 events", "audit_million_s", "s", 15),
    Row("Its memory for 100,000", "audit_100000_mb", "MB"),
    Row("Its memory for 1,000,000", "audit_million_mb", "MB", 1.2, over="audit_100000_mb"),
    Row("A page of 5,000,000 events, the slowest filter", "archive_page_ms", "ms", 100),
    Row("Who came in today, of 20,000 people", "archive_attendance_ms", "ms", 200),
    Row("The server at that size: its slowest call, 95th percentile", "server_call_ms", "ms", 200),
    Row("Its slowest order, until every door has answered", "server_order_ms", "ms", 200),
    Row("Its processor time for the slowest of either", "server_call_cpu_ms", "ms"),
    Row("Its slowest page in Chromium, 95th percentile", "server_page_ms", "ms", 200),
    Row("From an event until it is on the page, 95th percentile", "server_event_ms", "ms", 500),
    Row("The server's greatest memory", "server_mb", "MB", 300),
    Row("The same with the short-lived process that seals a roster", "server_tree_mb", "MB", 300),
    Row("Console, one frame over HTTP", "console_frame_ms", "ms", 20),
    Row("`--help`, the slower command", "help_ms", "ms", 150),
    Row("A decision's multiply-adds in int8 models", "int8_mmacs", "million"),
    Row("Multiply-adds in float models", "float_mmacs", "million"),
    Row("Multiply-adds in OpenCV", "image_mmacs", "million"),
    Row("A decision's bytes read and written in models", "model_mb", "MB"),
    Row("Bytes in OpenCV", "image_mb", "MB"),
)


def table(figures: Mapping[str, float]) -> str:
    """Return the rows that were measured, as Markdown whose columns line up."""
    rows = [["What", "Measured", "Budget", "Outcome"]]
    rows += [row.cells(figures) for row in ROWS if row.figure in figures]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.{3 if value >= 10 else 2}g}"
