from hypothesis import given, settings
from hypothesis import strategies as st

from licensestream.licensing.texts.standards.words import scanner

PIECES = [
    *("the", "These", "copies", "HTTPS", "Copyright", "qzx", "2024", "naïve", "字", "İ", "_", " ", " ", "\n", "\n\n"),
    *("(c)", "(C)", "©", "&copy;", "&#169;", "(s)", "<b>", "</b", "<", ">", "{#a}", "](http://a.example)", "“", "—"),
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_the_quick_words_are_the_matchers_own(text):
    split = scanner().dict.split
    assert split(text) == split.slowly(text)
