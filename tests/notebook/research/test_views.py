import re

import pytest

from tests.notebook.harness import Shell

HALF = (
    "func @half(%x: i32) -> i32 {\nentry:\n  %h = sdiv %x, 2\n  %r = mul %h, 4\n  ret %r\n}\n; run: half(-3)"
)


@pytest.fixture
def shell():
    with Shell() as running:
        running.text(f"%%ir m --quiet\n{HALF}")
        yield running


def test_a_rule_is_checked_bound_and_usable_at_once(shell):
    assert "proved at i8, i16, i32, i64" in shell.text("%%rule quad\nmul(x, 4) => shl(x, 2)")
    assert "shl %h, 2" in shell.text(f"%%ir --passes quad,dce --view ir\n{HALF}")


def test_a_label_names_its_rule(shell):
    use = f"%%ir --passes quad,dce --view ir\n{HALF}"
    shell.text("%%rule --quiet\nquad: mul(x, 4) => shl(x, 2)\nwrong: sdiv(x, 2) => ashr(x, 1)")
    assert "shl %h, 2" in shell.text(use)
    assert "wrong is refuted" in shell.error(f"%%ir --passes wrong\n{HALF}")
    assert "did you mean quad" in shell.error(f"%%ir --passes qaud\n{HALF}")
    shell.text("%%rule mine --quiet\nquad: mul(x, 4) => add(t = add(x, x), t)\nidle: or(x, 0) => x")
    shell.text("alias, quad = mine, mine['quad']")
    assert "add %h, %h" in shell.text(use)


@pytest.mark.parametrize(
    ("cells", "name", "both"),
    [
        (["%%rule fold\nor(x, 0) => x"], "fold", "the built-in pass fold or your rule in the variable fold"),
        (
            ["%%rule\ndce: or(x, 0) => x"],
            "dce",
            "the built-in pass dce or your rule labelled dce in a %%rule",
        ),
        (["O1 = ['ssa']"], "O1", "the built-in pipeline O1 or your pipeline in the variable O1"),
        (["@irnb.function_pass\ndef ssa(func): pass"], "ssa", "the built-in pass ssa or your pass in the"),
        (
            ["%%rule a\nidle: or(x, 0) => x", "b = irnb.rule('idle: xor(x, 0) => x')"],
            "idle",
            "your rule labelled idle in the variable a or your rule labelled idle in the variable b",
        ),
    ],
)
def test_a_clash_of_names_is_an_error_until_one_is_deleted(shell, cells, name, both):
    for cell in cells:
        shell.text(cell)
    use = f"%%ir --passes {name} --quiet\n{HALF}"
    message = shell.error(use)
    assert f"cell:1:15: {name} could mean {both}" in message
    shell.text(re.findall(r"del \S+", message)[-1])
    shell.text(use)


def test_a_refuted_rule_shows_why_and_must_be_forced(shell):
    shown = shell.text("%%rule halve\nsdiv(x, 2) => ashr(x, 1)")
    assert re.search(r"x +-1 \(unsigned 255\)\s+before +0\s+after +-1 \(unsigned 255\)", shown), shown
    assert "halve is refuted" in shell.error(f"%%ir --passes halve\n{HALF}")
    shell.text("%%rule halve --force --quiet\nsdiv(x, 2) => ashr(x, 1)")
    blamed = shell.text("irnb.show(irnb.blame(m, 'half', -3, passes=[halve, 'O2']))")
    assert "halve is to blame" in blamed and "ashr %x, 1" in blamed and "sdiv %x, 2" in blamed
    assert "The first wrong pass is halve" in shell.text(
        "irnb.show(irnb.equivalent(irnb.trace(m, [halve, 'dce'])))"
    )


def test_a_mistake_in_a_rule_is_located_and_binds_nothing(shell):
    assert "cell:3:1: unknown opcode mull" in shell.error("%%rule r\n\nmull(x, 4) => x")
    assert "widths are whole numbers" in shell.error("%%rule r --widths 8,wide\nmul(x, 1) => x")
    assert "r" not in shell.variables


def test_redefining_a_pass_replaces_it(shell):
    unchecked = HALF.partition("; run:")[0]  # these passes change the result, which a run line would refuse
    for opcode in ("add", "xor"):
        shell.text(
            "@irnb.function_pass\ndef mine(func):\n"
            f"    i = func.entry.instrs[1]\n    i.replace_with(irnb.ir.Cursor(i).value('{opcode}', *i.args))"
        )
        assert f"{opcode} %h, 4" in shell.text(f"%%ir --passes mine --view ir\n{unchecked}")
    shell.text("@irnb.function_pass\ndef mine(func):\n    func.nothing")
    assert "3 |     func.nothing" in shell.error(f"%%ir --passes mine\n{HALF}")


def test_facts_show_in_the_table_and_on_the_graph(shell):
    shell.text("facts = irnb.dataflow(m['half'], lambda i, s: s - {i.result} | set(i.uses()), backward=True)")
    view = shell.ipython.ev("irnb.show(facts)")
    table, graph = (view._answer({"pane": pane, "round": 0}) for pane in ("ir", "cfg"))
    assert [row["cells"][1]["text"] for row in table["rows"]] == ["{%x}", "{%x}", "{%h}", "{%r}"]
    assert "in {%x}" in str(graph)


def test_reports_have_views(shell):
    shell.text("import concurrent.futures as c; o = dict(executor=c.ThreadPoolExecutor(1), progress=False)")
    shown = shell.text("irnb.show(irnb.compare([m, 'nowhere.ir'], ['O0', 'O1'], 'x86_64', **o))")
    assert "2 of 4 rows failed" in shown and "cannot read nowhere.ir" in shown
    assert "2 orders tried" in shell.text("irnb.show(irnb.search(m, budget=2, start='O0', **o))")
    assert "none of 1 programs" in shell.text("irnb.show(irnb.fuzz('fold', 1, size=10, **o))")
