"""Pairs two sets of file names, such as those of images and of their masks.

Names are cut into words and numbers. What varies among the images identifies each, and a mask
belongs to the image whose identity it contains. The rest of a mask's name is its kind, which must
be the same throughout but for an annotator's number. Whatever leaves a doubt is refused.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

Pairs: TypeAlias = list[list[int]]  # for each image, the positions of its masks by annotator
Values: TypeAlias = tuple[str, ...]

# Structure cannot say which of img_1 and mask_1 is the mask, nor that a_gt and b_mask are of one
# kind. These words settle that. No set of names needs them in order to pair.
_MARK = r"(?:masks?|gt|(?:ground[ _-]?)?truth|labels?|seg(?:mentation)?|annotation|manual)"
_MARKED = re.compile(rf"(?<=.)[ _.-]?{_MARK}[ _-]?(?P<annotator>\d*)$|^{_MARK}[ _.-]?", re.I)
_IMAGE_MARK = re.compile(r"[ _.-]?(?:image|img)$|^(?:image|img)[ _.-]?")

_TOKEN = re.compile(r"([\W_]*)(?:(\d+)(st|nd|rd|th)?|([^\W\d_]+))")
_REPEATED_FOLDER = re.compile(r"(?<![^-])([^\W\d][^-]+)-(?=\1[\W_])")  # as in bonn-bonn_01


class PairingError(ValueError):
    """Names that do not pair. In `text`, {0}, {1}... stand for `masks` and then `images`.

    Those are positions in the two lists, so that the caller can show each file's whole path.
    """

    def __init__(self, text: str, masks: Sequence[int], images: Sequence[int] = ()) -> None:
        super().__init__(text)
        self.text, self.masks, self.images = text, masks, images


class _Token(NamedTuple):
    value: str  # a word, or a number without its leading zeros
    text: str
    joined: bool  # to the token before it, without a separator

    @property
    def is_number(self) -> bool:
        return self.value.isdecimal()


class _Name(NamedTuple):
    tokens: list[_Token]
    places: list[int]  # of the tokens that can identify: numbers, and words that both sets use
    values: Values  # of those tokens
    texts: Values


class _Match(NamedTuple):
    image: int
    fit: tuple[int, bool]  # how many tokens agree, and whether their leading zeros do too
    kind: Values  # the rest of the mask's name, with * for the image's part and # for a number
    numbers: tuple[int, ...]  # those of the kind
    by_chance: bool  # perhaps an accident: one number agrees, and a separate one does not


@lru_cache(maxsize=4096)
def _token(separator: str, number: str, ordinal: str, word: str) -> _Token:
    return _Token(word or str(int(number)), word or number + ordinal, not separator)


def _tokens(name: str) -> list[_Token]:
    plain = _REPEATED_FOLDER.sub("", name.casefold())
    return [_token(*parts) for parts in _TOKEN.findall(f" {plain}")]


def _names(own: list[list[_Token]], others: list[list[_Token]]) -> list[_Name]:
    known = {token.text for tokens in others for token in tokens}
    names = []
    for tokens in own:
        places = [i for i, (_, text, _) in enumerate(tokens) if text in known or text.isdecimal()]
        kept = [tokens[i] for i in places]
        values, texts = tuple([t.value for t in kept]), tuple([t.text for t in kept])
        names.append(_Name(tokens, places, values, texts))
    return names


def _shared_start(*names: Values) -> int:
    """How many tokens all names have in common at their start."""
    first, last = min(names), max(names)
    differences = (i for i, (a, b) in enumerate(zip(first, last, strict=False)) if a != b)
    return next(differences, len(first))


def _constant_ends(images: list[_Name], masks: list[_Name]) -> tuple[int, int]:
    """How many tokens all images share at their start and at their end, leaving each at least one.

    Nothing varies in a single name, so its longest number identifies it, or else all of it. A final
    zero that no mask has is a channel's, as in nnU-Net's la_003_0000.
    """
    values = [image.values for image in images if image.values] or [()]
    if len(set(values)) == 1:
        texts = max(image.texts for image in images)
        digits = [len(text) if text.isdecimal() else 0 for text in texts]
        if any(digits[:-1]) and not texts[-1].strip("0"):
            digits[-1] = digits[-1] if any(texts[-1] in mask.texts for mask in masks) else 0
        if not any(digits):
            return 0, 0
        start = digits.index(max(digits))
        return start, len(digits) - start - 1
    spare = min(map(len, values)) - 1
    start = min(_shared_start(*values), spare)
    return start, min(_shared_start(*(each[::-1] for each in values)), spare - start)


def _counters(name: _Name, matched: list[int]) -> dict[str, set[str]]:
    """The numbers outside the matched part, by the word that each is joined to, or by ""."""
    counters = defaultdict(set)
    for i, token in enumerate(name.tokens):
        if i not in matched and token.text.isdecimal():
            counters[name.tokens[i - 1].value if token.joined else ""].add(token.value)
    return counters


def _contradict(image: _Name, in_image: list[int], mask: _Name, in_mask: list[int]) -> bool:
    """Whether what lies outside the matched tokens shows that the two are of different things."""
    ours, theirs = _counters(image, in_image), _counters(mask, in_mask)
    for word in ours.keys() & theirs.keys():
        if not (ours[word] <= theirs[word] or theirs[word] <= ours[word]):
            return True  # p1_slice5 and p2_slice5
    first = image.tokens[in_image[0]]
    if first.is_number and in_image[0] and image.tokens[in_image[0] - 1].value in theirs:
        return True  # scan2 and rater2_scan4
    following = image.tokens[in_image[-1] + 1 :][:1] + mask.tokens[in_mask[-1] + 1 :][:1]
    if len(following) == 2 and all(token.joined for token in following):
        return following[0].value != following[1].value  # 01L and 01R
    # The 1 of 22_manual1 is not that of image 1.
    before = mask.tokens[: in_mask[0]]
    return mask.tokens[in_mask[0]].joined and any(t.is_number and not t.joined for t in before)


def _match(position: int, image: _Name, start: int, mask: _Name, at: int) -> _Match | None:
    """The longest run of tokens on which both agree, around those at `start` and `at`."""
    back = _shared_start(image.values[:start][::-1], mask.values[:at][::-1])
    ahead = _shared_start(image.values[start:], mask.values[at:])
    ours, theirs = slice(start - back, start + ahead), slice(at - back, at + ahead)
    matched = mask.places[theirs]
    if _contradict(image, image.places[ours], mask, matched):
        return None
    kind, numbers = [], []
    for i, token in enumerate(mask.tokens):
        if i == matched[-1]:
            kind.append("*")
        elif i not in matched and token.is_number:
            kind.append("#")
            numbers.append(int(token.value))
        elif i not in matched:
            kind.append(token.value)
    fit = (len(matched), image.texts[ours] == mask.texts[theirs])
    lone = len(matched) == 1 and mask.tokens[matched[0]].is_number
    by_chance = lone and bool(numbers) and "" in _counters(mask, matched)
    return _Match(position, fit, tuple(kind), tuple(numbers), by_chance)


def _best_matches(names: Sequence[str], others: Sequence[str]) -> Iterator[list[_Match]]:
    """For each mask, the matches that fit best. An index avoids a quadratic search."""
    ours, theirs = [_tokens(name) for name in names], [_tokens(name) for name in others]
    images, masks = _names(ours, theirs), _names(theirs, ours)
    start, end = _constant_ends(images, masks)
    by_value, by_text = defaultdict[Values, list[int]](list), defaultdict[Values, list[int]](list)
    for position, image in enumerate(images):
        if image.values:
            identity = slice(start, len(image.values) - end)
            by_value[image.values[identity]].append(position)
            by_text[image.texts[identity]].append(position)
    lengths = sorted({len(identity) for identity in by_value})
    for mask in masks:
        matches = []
        for length in lengths:
            for at in range(len(mask.values) - length + 1):
                part = slice(at, at + length)
                owners = by_text.get(mask.texts[part]) or by_value.get(mask.values[part], [])
                # Two images of one identity are enough to show a doubt.
                matches += [_match(i, images[i], start, mask, at) for i in owners[:2]]
        found = [match for match in matches if match]
        best = max((match.fit for match in found), default=None)
        yield [match for match in found if match.fit == best]


def _check_one_kind(matches: list[_Match]) -> None:
    counts = Counter(match.kind for match in matches)
    if len(counts) < 2:
        return
    usual = max(counts, key=lambda kind: (counts[kind], -len(kind)))
    odd = next(i for i, match in enumerate(matches) if match.kind != usual)
    peers = [i for i, match in enumerate(matches) if match.kind == usual]
    peer = next((i for i in peers if matches[i].image == matches[odd].image), peers[0])
    remedy = (
        "Choose one kind with a narrower pattern or `suffix`. "
        "If they are by several annotators, list a pattern for each."
    )
    as_common = counts[matches[odd].kind] == counts[usual]
    if as_common and matches[peer].image == matches[odd].image and usual != ("*",):
        text = f"There are {len(counts)} kinds of mask, such as {{0}} and {{1}}. {remedy}"
        raise PairingError(text, [peer, odd])
    text = f"The mask {{0}} has no image, or is of another kind than {{1}}. {remedy}"
    raise PairingError(text, [odd, peer])


def _by_structure(images: Sequence[str], masks: Sequence[str]) -> list[tuple[int, tuple[int, ...]]]:
    candidates = list(_best_matches(images, masks))
    votes = Counter((match.kind, match.numbers) for each in candidates for match in each)
    chosen = []
    for position, matches in enumerate(candidates):
        if not matches:
            text = "The mask {0} has no image: it lacks what tells images such as {1} apart."
            raise PairingError(text, [position], [0])
        best, *others = sorted(matches, key=lambda match: -votes[match.kind, match.numbers])
        for other in others:
            tied = votes[other.kind, other.numbers] == votes[best.kind, best.numbers]
            if tied and other.image != best.image:
                text = "The mask {0} may belong to {1} or to {2}. Narrow `images`, or rename them."
                raise PairingError(text, [position], [best.image, other.image])
        chosen.append(best)
    _check_one_kind(chosen)
    if len({match.image for match in chosen}) == 1 and all(match.by_chance for match in chosen):
        text = "The mask {0} has no image for certain: only one of its numbers is that of {1}."
        raise PairingError(text, [0], [chosen[0].image])
    return [(match.image, match.numbers) for match in chosen]


def _mark(name: str, suffix: str | None) -> re.Match[str] | None:
    if suffix:
        return re.search(rf"{re.escape(suffix)}(?P<annotator>\d*)$", name, re.IGNORECASE)
    return _MARKED.search(name)


def _by_whole_name(
    images: Sequence[str], masks: Sequence[str], suffix: str | None
) -> Iterator[tuple[int | None, tuple[int, ...]]]:
    """The image whose name each mask has, perhaps with a mark, and the annotator's number."""
    exact = {name: i for i, name in enumerate(images)}
    folded = {name.casefold(): i for i, name in enumerate(images)}
    bare = {_IMAGE_MARK.sub("", name): i for name, i in folded.items()}
    shared = Counter(_IMAGE_MARK.sub("", name) for name in folded)
    folded = {name: i for name, i in bare.items() if shared[name] == 1} | folded
    whole = {name.casefold() for name in images}
    for name in masks:
        annotator = 0
        if name.casefold() not in whole:
            if not (mark := _mark(name, suffix)):
                yield None, ()
                continue
            name, annotator = name[: mark.start()] + name[mark.end() :], int(mark["annotator"] or 0)
        yield exact.get(name, folded.get(name.casefold())), (annotator,)


def pair(
    images: Sequence[str], masks: Sequence[str], suffix: str | None = None, *, loosely: bool = True
) -> Pairs:
    """Find the files that go with each image, in time proportional to their number.

    Parameters
    ----------
    images, masks : sequence of str
        Names without extensions. Those of the images are distinct.
    suffix : str, optional
        How the masks' names end, but for an annotator's number. Names that end otherwise, and
        are not simply an image's, are passed over.
    loosely : bool, default True
        If false, a mask must have its image's whole name, perhaps with a mark such as `_gt`.

    Returns
    -------
    list of list of int
        For each image the positions of its masks, in the order of their annotators' numbers.
        The list of an image without a mask is empty.

    Raises
    ------
    PairingError
        If a mask has no image or may have two, or if the masks are of several kinds.

    Examples
    --------
    >>> pair(["21_training", "22_training"], ["22_manual1", "21_manual2", "21_manual1"])
    [[2, 1], [0]]
    """
    found = dict(enumerate(_by_whole_name(images, masks, suffix)))
    marks = {i: _mark(masks[i], suffix) for i in found} if suffix else {}
    if any(marks.values()):
        found = {i: each for i, each in found.items() if marks[i] or each[0] is not None}
    if strays := [i for i, (image, _) in found.items() if image is None]:
        if suffix and not any(marks.values()):
            raise PairingError("No mask's name ends in `suffix`: one is {0}.", strays[:1])
        if not (loosely and images):
            raise PairingError("The mask {0} has no image.", strays[:1])
        kept = list(found)
        # A suffix is known not to identify, so it gives way to the bare annotator's number.
        names = [
            f"{masks[i][: mark.start()]} {mark['annotator']}"
            if (mark := marks.get(i))
            else masks[i]
            for i in kept
        ]
        try:
            found = dict(zip(kept, _by_structure(images, names), strict=True))
        except PairingError as error:
            if 2 * len(strays) <= len(kept):  # most masks do have their image's name
                text = "The mask {0} has no image, or is of another kind than the other masks."
                raise PairingError(text, strays[:1]) from error
            raise PairingError(error.text, [kept[i] for i in error.masks], error.images) from error
    by_annotator: list[dict[tuple[int, ...], int]] = [{} for _ in images]
    for position, (image, annotator) in found.items():
        assert image is not None
        if (first := by_annotator[image].setdefault(annotator, position)) != position:
            raise PairingError("Both {0} and {1} are masks of {2}.", [first, position], [image])
    return [[each[annotator] for annotator in sorted(each)] for each in by_annotator]


def named_after(images: Sequence[str], masks: Sequence[str]) -> list[int | None]:
    """For each mask, the image whose whole name it has, perhaps with a mark such as `_gt`."""
    return [image for image, _ in _by_whole_name(images, masks, None)]


def _adds_to_another(name: str, known: set[str]) -> bool:
    for cut in re.finditer(r"[\W_]+", name):
        head, tail = name[: cut.start()], name[cut.end() :]
        for stem, addition in ((head, tail), (tail, head)):
            if stem in known and not _IMAGE_MARK.fullmatch(addition):
                return True
    return False


def masks_among(names: Sequence[str], suffix: str | None = None) -> list[bool]:
    """Which of one folder's files are masks: those that add to another's name, or bear a mark.

    Parameters
    ----------
    names : sequence of str
        Of images and masks together, without extensions.
    suffix : str, optional
        The only mark of a mask, if it is given.

    Returns
    -------
    list of bool
    """
    marked = [bool(_mark(name, suffix)) for name in names]
    if suffix or any(marked):
        return marked
    known = {name.casefold() for name in names}
    return [_adds_to_another(name.casefold(), known) for name in names]
