from datetime import UTC, datetime

import pytest

from event_pipeline.ledger import transitions
from event_pipeline.ledger.commits import Outcome
from event_pipeline.ledger.file_record import Cause, FileRecord, State
from event_pipeline.plans.edits import Edits

EVERY = [each for each in vars(transitions).values() if isinstance(each, transitions.Transition)]


def record(state, **fields):
    place = {"origin": "a.csv", "uri": "a.csv", "fingerprint": "1", "size": 1, "arrived_at": datetime.now(UTC)}
    return FileRecord(feed="inbox", partner="acme", state=state, **place, **fields)


def test_no_other_way_changes_a_state():
    with pytest.raises(TypeError, match="only by a transition"):
        record(State.HELD).replace(state=State.LOADED)


@pytest.mark.parametrize("state", sorted(set(State) - {State.RELEASED, State.LOADED}))
def test_only_a_released_file_is_loaded(state):
    for transition in (each for each in EVERY if each.target is State.LOADED):
        with pytest.raises(transitions.IllegalTransition):
            transition(record(state))


def test_every_state_can_be_reached():
    reached = {State.SEEN}
    while more := {each.target for each in EVERY if each.sources & reached} - reached:
        reached |= more
    assert reached == set(State)


def test_a_retry_keeps_the_edits_and_clears_the_reason():
    edits = Edits(table="shop.sales")
    again = transitions.RETRY(record(State.FAILED, edits=edits, reason="It broke.", cause=Cause.OUR_BUG))
    assert (again.state, again.edits, again.reason, again.cause) == (State.ARCHIVED, edits, None, None)


def test_new_words_do_not_inherit_the_old_cause():
    assert record(State.FAILED, reason="It broke.", cause=Cause.OUR_BUG).replace(reason="Other.").cause is None


@pytest.mark.parametrize("name", ["LOAD", "REPLACE", "UNLOAD", "ROLL_BACK", "FORGET", "REOPEN"])
def test_a_commit_can_store_what_its_transitions_change(name):
    transition = getattr(transitions, name)
    changes = transition.changes(record(min(transition.sources)))
    assert Outcome(id=1, **changes).model_fields_set == {"id", *changes}
