"""Weekly schedules, read off the site's wall clock."""

from collections.abc import Container, Iterable
from datetime import date, datetime, time, timedelta
from typing import Literal, get_args

from pydantic import Field, field_validator

from shadegate.strict import Strict

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun", "holiday"]


class Span(Strict):
    """From `start` up to `end`. An `end` that is not after `start` falls on the next day."""

    days: tuple[Day, ...] = Field(min_length=1, max_length=8)
    start: time
    end: time

    @field_validator("start", "end")
    @classmethod
    def _is_local(cls, value: time) -> time:
        if value.tzinfo is not None:
            raise ValueError("leave out the offset; times are in the roster's time_zone")
        return value


def covers(spans: Iterable[Span], local: datetime, holidays: Container[date]) -> bool:
    return covered_since(spans, local, holidays) is not None


def covered_since(
    spans: Iterable[Span], local: datetime, holidays: Container[date]
) -> datetime | None:
    """When the span that covers this time began, on the site's clock. Of several, the earliest."""
    starts = (_start_of(span, local, holidays) for span in spans)
    return min(filter(None, starts), default=None)


def _start_of(span: Span, local: datetime, holidays: Container[date]) -> datetime | None:
    """An overnight span belongs to the day on which it starts."""
    clock, is_overnight = local.time(), span.end <= span.start
    if clock >= span.start and (is_overnight or clock < span.end):
        day = local.date()
    elif is_overnight and clock < span.end:
        day = local.date() - timedelta(days=1)
    else:
        return None
    return datetime.combine(day, span.start) if _day(day, holidays) in span.days else None


def _day(day: date, holidays: Container[date]) -> Day:
    return "holiday" if day in holidays else get_args(Day)[day.weekday()]
