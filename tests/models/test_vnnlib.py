import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import grownets as gn

DECLARED = "(declare-const X_0 Real)\n(declare-const X_1 Real)\n(declare-const Y_0 Real)\n"
LIMITS = (
    "(assert (<= X_0 0.5))\n(assert (>= X_0 -1e-1))\n(assert (<= X_1 3))\n(assert (>= X_1 2.))\n"
)
PLAIN = f"; Geschwindigkeit ≤ 3 (m/s\n{DECLARED}{LIMITS}(assert (or (<= Y_0 1) (>= Y_0 X_0)))\n"
BOTH = "(>= X_0 -0.1) (<= X_0 0.5) (>= X_1 2) (<= X_1 3)"
SECOND_VERSION = """(vnnlib-version <2.0>)
(declare-network plant (declare-input obs float32 [1, 2]) (declare-output act float32 [1, 1]))
(assert (and (<= obs[0, 0] 0.5) (>= obs[0,0] -0.1) (<= obs[0,1] 3.0) (>= obs[0,1] 2.0)))
(assert (<= act[0,0] 0.0))"""
PROPERTY_3 = Path(__file__).parents[3] / "shared/networks/relu/acasxu_prop_3.vnnlib"


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "property.vnnlib"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return gn.Box.from_vnnlib(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
        PLAIN.replace("\n", "\r").encode("cp1252", "replace") + b"; \xe9",
        PLAIN.encode("utf-16"),
        PLAIN.replace("-1e-1", "(- 0.1)").replace("<= X_1 3", "> +3 X_1"),
        PLAIN + "(assert (<= X_0 7)) (assert (>= X_1 -7)) (check-sat)",
        f"{DECLARED}(assert (or (and {BOTH} (<= Y_0 0)) (and (>= Y_0 1) {BOTH})))",
        re.sub(r"X_(\d)", r"X_0_\1", PLAIN),
        SECOND_VERSION,
    ],
    ids=range(9),
)
def test_every_spelling_gives_the_same_box(read, content):
    assert read(content) == gn.Box([-0.1, 2], [0.5, 3])


def test_inputs_are_ordered_by_number(read):
    lines = sorted(f"(declare-const X_{k} Real) (assert (= X_{k} {k}))" for k in range(12))
    assert read("\n".join(lines)) == gn.Box(range(12), range(12))


@pytest.mark.skipif(not PROPERTY_3.exists(), reason="needs the shared networks")
def test_a_competition_property():
    low = [-0.303531156, -0.009549297, 0.493380324, 0.3, 0.3]
    assert gn.Box.from_vnnlib(PROPERTY_3) == gn.Box(low, [-0.298552812, 0.009549297, 0.5, 0.5, 0.5])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "declares no inputs"),
        (b"\x1f\x8b\x08\x00", "not VNN-LIB text"),
        (PLAIN[:-5], "never closed"),
        (PLAIN + ")", "line 10 has a stray"),
        (PLAIN.replace("(assert (<= X_1 3))", ""), "X_1 has no upper limit"),
        (PLAIN.replace("X_1 3", "X_1 1"), "X_1 has the lower limit 2.0 above"),
        (PLAIN.replace("0.5", "0,5"), "does not compare one input with a number"),
        (PLAIN.replace("X_1", "X_2"), "without a gap"),
        (PLAIN + "(assert (<= X_0 X_1))", "does not compare"),
        (PLAIN + "(assert (<= X_5 1))", "X_5 is not declared"),
        (PLAIN + "(asert (<= X_0 0))", "no VNN-LIB command"),
        (PLAIN + "(assert (or (<= X_0 0) (>= X_0 0.2)))", "choice of 2 input regions"),
        (SECOND_VERSION.replace("[1, 2]", "[999999999, 999999999]"), "200,000"),
        ("(" * 100_000, "nested"),
    ],
    ids=range(14),
)
def test_what_is_no_box_is_refused(read, content, message):
    with pytest.raises(gn.InputError, match=f"property.vnnlib.*{message}"):
        read(content)


@pytest.mark.parametrize("text", [PLAIN, SECOND_VERSION], ids=["1", "2"])
def test_a_damaged_file_is_read_or_refused(read, text):
    rng = np.random.default_rng(0)
    tokens = re.findall(r"[()]|[^\s()]+|\s+", text)
    spare = [*tokens, "()", "(())", "(or)", "(and)", "(-)", "[", "nan", "1e999", "9" * 5000, "\0"]
    for _ in range(1000):
        changed = list(tokens)
        for at in rng.integers(len(tokens), size=rng.integers(1, 4)):
            changed[at] = spare[rng.integers(len(spare))] * rng.integers(2)
        with suppress(gn.InputError):
            assert 1 <= len(read("".join(changed))) <= 2
