from firstword.engine.scheduling.claim import Claim
from firstword.engine.scheduling.demand import Outlook


def test_a_reader_who_is_behind_has_had_no_gap():
    claim = Claim(outlook=Outlook(), owed_since_s=1.0, dry_at_s=9.0, held_s=1.0)
    claim.release(5.0)
    assert (claim.gaps, claim.gap_s) == (0, 0)
