"""How much two columns' values speak for their being one thing, on any subject."""

from event_pipeline.matching.traits import ENOUGH_VALUES, Traits, likeness_of_numbers


def resemblance(mine: Traits, theirs: Traits, identifiers: bool) -> float:
    """From 0 to 1: by the range of numbers, or else by shapes and shared text, and by how often values repeat.

    The range of identifiers says nothing, since each partner counts from where it likes.
    """
    if mine.family != theirs.family or min(mine.count, theirs.count) < ENOUGH_VALUES:
        return 0
    if mine.quantiles is not None and theirs.quantiles is not None and not identifiers:
        alike = float(likeness_of_numbers(mine.quantiles, theirs.quantiles))
    else:
        shapes = dict(theirs.shapes)
        alike = sum(min(share, shapes.get(shape, 0)) for shape, share in mine.shapes)
        alike = (alike + shared_text(mine, theirs)) / 2 if mine.family == "text" else alike
    return alike * (1 - abs(mine.uniqueness - theirs.uniqueness))


def shared_text(mine: Traits, theirs: Traits) -> float:
    """The share of distinct values in common, of the side that has fewer, unless they are so few as to be chance."""
    common = len(mine.distinct & theirs.distinct)
    is_telling = mine.family == theirs.family == "text" and common >= ENOUGH_VALUES
    return common / min(len(mine.distinct), len(theirs.distinct)) if is_telling else 0
