"""Two copies of a site change apart in any way, and are merged."""

from hypothesis import given
from hypothesis import strategies as st

from shadegate.access.roster import Roster, Rules
from shadegate_host.site.revisions import AS_CHANGED, merge, revised
from support.synced import holder

PEOPLE = {person.id: person for person in map(holder, range(1, 6))}
BASE = revised(Roster(version=0), list(PEOPLE.values())[:3])
MARKS = {each: f"mark of {each}" for each in PEOPLE}
KINDS = st.sampled_from(["enrol", "revoke", "erase", "rename", "card", "group"])
CHANGES = st.lists(st.tuples(KINDS, st.sampled_from(list(PEOPLE))), max_size=6)


def changed(roster, changes, side):
    for kind, who in changes:
        people, erased, rules = dict(roster.by_id), dict(roster.erased), None
        if kind == "enrol" and MARKS[who] not in erased:
            people.setdefault(who, PEOPLE[who])
        elif kind == "erase" and people.pop(who, None):
            erased[MARKS[who]] = None
        elif who in people and not (kind == "card" and roster.holder_of("99")):
            fields = {
                "revoke": {"revoked": True},
                "card": {"cards": ("99",)},
                "group": {"groups": (side,)},
            }
            people[who] = people[who].model_copy(
                update=fields.get(kind, {"name": side}) | AS_CHANGED
            )
            rules = Rules(groups={side: ("front",)}) if kind == "group" else None
        roster = revised(roster, people.values(), rules, erased)
    return roster


@given(CHANGES, CHANGES)
def test_a_merge_loses_nobody_and_brings_nobody_back(our_changes, their_changes):
    ours, theirs = changed(BASE, our_changes, "ours"), changed(BASE, their_changes, "theirs")
    merged, contested, _ = merge(ours, theirs, MARKS)
    erased = {who for who in PEOPLE if MARKS[who] in ours.erased | theirs.erased}
    assert merged.by_id.keys() == (ours.by_id | theirs.by_id).keys() - erased
    for side in ours, theirs:
        assert merged == side or merged.follows(side)
        assert merged.revision == side.revision or not side.follows(merged)
        for person in (person for person in side.people if person.id not in erased):
            assert merged.by_id[person.id].revoked >= person.revoked
            if person.revision not in BASE.history and person.id not in contested:
                assert merged.by_id[person.id] == person


def test_erasing_007_leaves_7_who_has_the_same_mark():
    marks = MARKS | {"p2": MARKS["p1"]}
    erasing, other = changed(BASE, [("erase", "p1")], "a"), changed(BASE, [("rename", "p2")], "b")
    for ours, theirs in (erasing, other), (other, erasing):
        assert merge(ours, theirs, marks).roster.by_id.keys() == {"p2", "p3"}
