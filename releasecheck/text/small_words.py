"""The small words that hold sentences together, and the orders in which English never has them."""

from itertools import product


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


ENGLISH = _words(
    "a an the and or but if as than that this these those of to in on at by for from with into about over "
    "is are was were be been has have had do does did will would can could should may not no i you he she it "
    "we they me him her us them my your his its our their who which what when where while each all"
)
# A language that is missing here is not taken for salad on that ground alone.
OTHER_LANGUAGES = tuple(
    map(
        _words,
        (
            "der die das den dem des ein eine einen einer und oder ist sind war nicht zu im in mit von für auf "
            "sich es er sie ich wir als auch dass wird werden wenn wie bei nach aus um kann nur sowie",
            "de het een en of van is zijn niet te in op met voor dat die hij zij ik je wordt aan er "
            "worden uit ze zich dan als om bij naar ook maar geen deze dit",
            "och og att at å er är en et ett det den som på av af til till med för for ikke inte har i om "
            "eller hvis vil kan skal ska når när de fra från",
            "le la les un une des du de et ou est sont pas ne que qui à au en dans pour par sur avec il elle se",
            "el la los las un una y o de del en que es no se por para con al su lo els i amb per",
            "o a os as um uma e ou de do da dos das em no na que é não se por para com ao",
            "il lo la i gli le un una e o di del della da in che è non si per con a al",
            "și şi sau de la în cu pe un o este nu se că din pentru care a",
            "i a w v z s na do się se je jest nie ne że že to o od po za u da pro dla lub nebo ili",
            "ja tai on ei se että kun jos mutta hän oli ovat või ning et kui see",
            "a az egy és vagy nem hogy is ha van meg de",
            "ve veya bir bu için ile da de ama gibi çok daha olarak değil",
            "dan atau yang di ke dari ini itu untuk dengan tidak adalah pada akan",
            "và của là có không được các một những cho trong với để này",
            "na ya wa za la kwa ni katika ang ng sa mga ay at",
        ),
    )
)

_ARTICLES = _words("the an my your our their its")
_SUBJECTS = _words("he she they we")
_CONJUNCTIONS = _words("and or but")
_PREPOSITIONS = _words("of with from into at")
_VERBS = _words("is are was were has had")
_AFTER_NO_ARTICLE = _words("a it you that this his her to in on by for as if be been have would")

_CLASHES = frozenset(
    (
        *product(
            _ARTICLES, _ARTICLES | _SUBJECTS | _CONJUNCTIONS | _PREPOSITIONS | _VERBS | _AFTER_NO_ARTICLE
        ),
        # In a formula "a" is a name, and can stand before a verb or a preposition.
        *product(("a", "his"), _ARTICLES | _SUBJECTS | {"a", "it", "his", "her"}),
        *product(_PREPOSITIONS, _SUBJECTS | _PREPOSITIONS - {"at"}),
        *product(("of", "with", "from", "into"), _VERBS | {"to", "in", "on", "for", "by"}),
        *product(("to", "in", "on", "for", "by", "as", "a"), ("of",)),
        *product(_CONJUNCTIONS, _CONJUNCTIONS),
        *((word, word) for word in ("to", "in", "on", "for", "by", "as", "it")),
        *product(_SUBJECTS, _SUBJECTS | _ARTICLES | _PREPOSITIONS | {"a", "his", "to"}),
        *product(_VERBS - {"has", "had"}, _VERBS),
    )
)
CLASHES = _CLASHES | {(first.capitalize(), second) for first, second in _CLASHES if first != "a"}
"""Pairs of words with no mark between them."""

NEVER_LAST = frozenset(map("".join, product(_ARTICLES | _CONJUNCTIONS, (".", ",,", ",,,", ",,,,")))) | {
    "the,"
}
"""Small words with a mark that cannot follow them."""
SELDOM_LAST = frozenset(
    map("".join, product(_words("a and or of with from at for as to in on is was"), ".,"))
)
