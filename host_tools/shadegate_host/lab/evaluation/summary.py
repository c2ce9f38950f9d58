"""From trials to the figures of the report. `unsure` counts as refused throughout."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from shadegate.access.budget import BudgetSettings
from shadegate.errors import ShadegateError
from shadegate_host.lab.evaluation.rates import chance_in, equal_error_rate, rate_of
from shadegate_host.lab.evaluation.trials import Case, Results, Role, Trial

Figures = dict[str, Any]


def trials_of(results: Results, role: Role) -> list[Trial]:
    return [trial for case, trials in results if case.role == role for trial in trials]


def scores_of(trials: list[Trial]) -> list[float]:
    return [trial.score for trial in trials]


def attempts_in_an_hour() -> int:
    """Count the bursts that a door with default settings gives someone who is always refused."""
    settings = BudgetSettings()
    return settings.budget + int(3599 // settings.refill_s)


def _is_error(role: Role, trial: Trial) -> bool:
    if role == "sunlit_live":
        return trial.verdict == "spoof"
    return (trial.verdict == "live") != (role in ("live", "hard_live"))


def case_figures(case: Case, trials: list[Trial]) -> Figures:
    rate = rate_of([_is_error(case.role, trial) for trial in trials])
    figures: Figures = {"name": case.name, "source": case.source, "role": case.role, **case.facts}
    figures |= asdict(rate)
    figures["verdicts"] = dict(Counter(trial.verdict for trial in trials))
    figures["reasons"] = dict(Counter(trial.reason for trial in trials))
    if case.role == "attack":
        attempts = attempts_in_an_hour()
        figures["chance_in_an_hour"] = chance_in(attempts, rate.rate)
        figures["chance_in_an_hour_upper_95"] = chance_in(attempts, rate.upper_95)
    return figures


def summarise(results: Results) -> Figures:
    cases = [case_figures(case, trials) for case, trials in results]
    live, attacks = trials_of(results, "live"), trials_of(results, "attack")
    if not (live and attacks):
        raise ShadegateError(f"no {'attack' if live else 'live recording'} could be read")
    bpcer = rate_of([trial.verdict != "live" for trial in live])
    pooled = rate_of([trial.verdict == "live" for trial in attacks])
    worst = max((case for case in cases if case["role"] == "attack"), key=lambda c: c["rate"])
    changed = [(t.verdict == "live") != (t.float_verdict == "live") for t in live + attacks]
    return {
        "bpcer": bpcer.rate,
        "bpcer_upper_95": bpcer.upper_95,
        "apcer": worst["rate"],
        "apcer_upper_95": worst["upper_95"],
        "worst_attack": f"{worst['name']} ({worst['source']})",
        "acer": (bpcer.rate + worst["rate"]) / 2,
        "hter": (bpcer.rate + pooled.rate) / 2,
        "accuracy": 1 - (bpcer.errors + pooled.errors) / (len(live) + len(attacks)),
        "pooled_apcer": pooled.rate,
        "eer": equal_error_rate(scores_of(live), scores_of(attacks)),
        "live_bursts": len(live),
        "attack_bursts": len(attacks),
        "attacks_without_a_face": sum(trial.reason == "no_face" for trial in attacks),
        "changed_by_quantising": asdict(rate_of(changed)),
        "attempts_in_an_hour": attempts_in_an_hour(),
        "cases": cases,
    }
