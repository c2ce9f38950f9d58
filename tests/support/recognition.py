"""Count what a gallery makes of one face."""

from collections import Counter

from shadegate.identity.gallery import Gallery


def outcomes(templates, person, probe):
    """Present `probe` as its owner, as a stranger to everyone else, and with each one's card."""
    everyone = Gallery(templates)
    others = {other: own for other, own in templates.items() if other != person}
    named = everyone.identify(probe).person
    return Counter(
        tries=1,
        recognised=int(named == person),
        misnamed=int(named not in {None, person}),
        stranger_matched=int(Gallery(others).identify(probe).person is not None),
        own_card=int(everyone.verify(person, probe).person is not None),
        other_cards_tried=len(others),
        others_card=sum(everyone.verify(other, probe).person is not None for other in others),
    )
