"""The camera loop: tracking, exposure and bursts. It may fail and retry, and only reports."""
