import hashlib
from random import Random

import numpy as np
import pytest

from d3cas import InputError, find_duplicates
from d3cas.text.signatures import sign
from d3cas.text.tokens import tokenise


def words(random, count):
    return ["".join(random.choices("abcdefghijklmnop", k=6)) for _ in range(count)]


def varied(random, template):
    changed = list(template)
    for place in random.sample(range(len(changed)), len(changed) // 20):
        changed[place] = words(random, 1)[0]
    name, host = words(random, 2)
    return f"Dear {name}, {' '.join(changed)} http://{host}.example/{name} ref {random.randrange(10**6)}"


@pytest.mark.parametrize("length", [40, 110, 1_000])
def test_copies_with_their_own_names_links_and_words_are_one_group(length):
    random = Random(length)
    template, others = words(random, length), [" ".join(words(random, length)) for _ in range(100)]
    labels = find_duplicates(others + [varied(random, template) for _ in range(300)])
    assert (labels[:100] == -1).all()
    assert labels.max() == 0
    assert (labels[100:] == 0).mean() >= 0.99


def test_a_short_message_is_known_by_its_wording_and_not_by_its_numbers_or_links():
    texts = [
        "Hi Ann, parcel AB-12-XY is held at our depot. Pay $1.20 at https://a.example/ab/cd?x=ef today",
        "Hi Ann, the meeting is held at noon in our big room",
        "Hi Bo, parcel ZZ-99-QQ is held at our depot. Pay $7 at www.other.example today",
        "HI CY, PARCEL 7 IS HELD AT OUR DEPOT. PAY 3 AT pay@third.example TODAY",
    ]
    assert find_duplicates(texts).tolist() == [0, -1, 0, 0]


def test_chinese_copies_are_found():
    random = Random(0)

    def han(count):
        return "".join(chr(random.randrange(0x4E00, 0x5E00)) for _ in range(count))

    first, second = han(30), han(30)
    copies = [f"{han(2)}{first}{number}{han(2)}{second}http://a.example/{number}" for number in range(50)]
    assert find_duplicates(copies + [han(60) for _ in range(50)]).tolist() == [0] * 50 + [-1] * 50


@pytest.mark.parametrize(("body", "footer"), [(20, 60), (40, 100), (100, 100)])
def test_mails_that_only_share_a_footer_stay_apart(body, footer):
    random = Random(0)
    ending = words(random, footer)
    assert (find_duplicates([" ".join(words(random, body) + ending) for _ in range(500)]) == -1).all()


def test_a_reply_is_no_copy_of_the_mail_that_it_quotes():
    random = Random(0)
    lines = [" ".join(words(random, 10)) for _ in range(20)]
    mail, reply = "\n".join(["Plans", *lines]), "\n> ".join(["Re: Plans", *lines]) + "\nI agree"
    assert find_duplicates([mail, reply, mail]).tolist() == [0, -1, 0]


def test_a_long_copy_is_found_under_a_new_opening():
    random = Random(0)
    text = words(random, 1_000)
    assert find_duplicates([" ".join(words(random, 30) + text) for _ in range(2)]).tolist() == [0, 0]


def test_empty_texts_are_in_no_group_and_very_short_ones_only_with_their_like():
    texts = [
        "",
        "",
        " ",
        "?!",
        "?!",
        "ok",
        "no",
        "OK!",
        "order 1",
        "order 2",
        "12",
        "34",
        "http://a.example/b",
    ]
    assert find_duplicates(texts).tolist() == [-1] * 5 + [0, -1, 0] + [-1] * 5
    assert find_duplicates([]).tolist() == []


def test_unlike_words_are_never_grouped_by_a_clash_of_hashes():
    assert (find_duplicates(f"word{number}" for number in range(30_000)) == -1).all()


def test_groups_count_from_zero_across_the_batches_of_a_generator():
    random = Random(0)
    texts = [" ".join(words(random, 30)) for _ in range(1_500)]
    assert find_duplicates(text for text in texts * 2).tolist() == list(range(1_500)) * 2


@pytest.mark.parametrize(
    ("texts", "cause"), [("one", "not one text"), (["a", None], "row 1"), (iter(["a", 2]), "row 1")]
)
def test_what_is_not_a_list_of_texts_is_refused(texts, cause):
    with pytest.raises(InputError, match=cause):
        find_duplicates(texts)


def test_a_signature_does_not_depend_on_the_texts_beside_it():
    texts = ["see www", ".a b c d e f 1", "", "2 " + " ".join(words(Random(0), 50)), "\ud800 x"]
    assert np.array_equal(sign(tokenise(texts)), np.vstack([sign(tokenise([text])) for text in texts]))


def test_signatures_are_those_that_stored_state_and_other_workers_hold():
    """If an upgrade of rensa or a change to the tokeniser fails this, stored campaigns stop matching."""
    long = " ".join(first + second for first in "abcdefgh" for second in "stuvwxyz")
    texts = ["", "one", "Pay 12 at http://a.example now or lose the parcel", "群发邮件的甄别", long]
    digest = hashlib.sha256(sign(tokenise(texts)).astype("<u4").tobytes()).hexdigest()
    assert digest[:16] == "15e11d48e5263cd6"
