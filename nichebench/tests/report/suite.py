"""The source of a sample suite with every kind of finding."""

# A spreadsheet formula, HTML and Markdown, all of which a report must escape.
UNSAFE_TEXT = '=1+1 </script><script>window.injected=1</script><img src=x onerror="window.injected=1"> "q" | *b* [x](y)'
CLAIMS = f"""
TASK, BUDGET = nb.BBOB(1, samples=100, hidden=(4,)), nb.Budget(steps=20)
LOW, HIGH = [1, 2, 3, 4], [5, 6, 7, 8]
UNSAFE_TEXT = {UNSAFE_TEXT!r}
ANY_VERDICT = dict(expect=("supported", "contradicted", "inconclusive"), reason="A known reason.")

@pytest.mark.claim("A higher rate learns faster", "Doe 2020, Fig. 1",
    published={{"fast": 12.345, "slow": 678.9}}, headline=True)
def test_rate(claim):
    lr = claim.setting("rate", quick=1e-3, paper=1e-2)
    claim.lower(nb.Arm(nb.SGD(lr), TASK, BUDGET, name="fast"), nb.Arm(nb.SGD(1e-9), TASK, BUDGET, name="slow"))

@pytest.mark.claim("It holds on one case", "Doe 2020, Fig. 2", quick="yes no", **ANY_VERDICT)
@pytest.mark.parametrize("a", [LOW, [9] * 4, None], ids=["yes", "no", "later"])
def test_mixed_verdicts(claim, a): claim.lower(a, HIGH)

@pytest.mark.claim("Once is enough", "Doe 2020, Figs. 11 to 13", holds_with=1, **ANY_VERDICT)
@pytest.mark.parametrize("a", [LOW, HIGH])
def test_holds_with(claim, a): claim.lower(a, HIGH)

@pytest.mark.claim("Not when it is fair", "Check, Doe 2020", audits="test_rate", **ANY_VERDICT)
def test_audit(claim): claim.lower(HIGH, LOW)

@pytest.mark.claim("So far, so good", "Doe 2020, Table 1", **ANY_VERDICT)
@pytest.mark.parametrize("a", [LOW, HIGH], ids=["F13", "F3"])
def test_partly_decided(claim, a): claim.lower(a, HIGH)

@pytest.mark.claim("x" * 200, "Long" + "y" * 200 + ", " + "z" * 200, published={{"a" * 200: 1, "b": 2}})
@pytest.mark.parametrize("name", ["n" * 200])
def test_long_names(claim, name):
    claim.lower(nb.Arm(lambda seed: seed / 99, name=name), nb.Arm(lambda seed: 9.0 + seed))

def test_late_figure(exhibit):
    exhibit.describe("Doe 2020, Fig. 10", "A later exhibit")
    exhibit.curves("Diverging", [nb.Arm(nb.SGD(1e9), TASK, BUDGET, name="wild")])

@pytest.mark.claim(UNSAFE_TEXT, UNSAFE_TEXT, published=UNSAFE_TEXT, reading=UNSAFE_TEXT,
    expect="inconclusive", reason=UNSAFE_TEXT)
@pytest.mark.parametrize("case", [UNSAFE_TEXT])
def test_injection(claim, case):
    claim.lower(nb.Arm(nb.SGD(1e9), TASK, BUDGET, name=UNSAFE_TEXT), nb.Arm(nb.SGD(1e8), TASK, BUDGET))

def test_figure(exhibit):
    exhibit.describe("Doe 2020, Fig. 4", "An exhibit")
    exhibit.curves("Curves", [nb.Arm(nb.SGD(1e-3), TASK, BUDGET, name=UNSAFE_TEXT)])
    exhibit.surface("Surface", np.arange(3.0), np.eye(3), (UNSAFE_TEXT, "y", "z"))
    exhibit.table("Table", ["name", "value"], [[UNSAFE_TEXT, 1.5]])
"""
