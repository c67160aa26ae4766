"""`%%place --compare`, and the panes that show layouts and aliases."""

from playwright.sync_api import expect

from tests.notebook.harness import program

SUM3 = "fn sum3(arr: [i32; 3]) -> i32 { print(1); arr[0] + arr[1] + arr[2] }\n// run: sum3([1, 2, 4]) == 7\n"
ITEMS = """\
struct Flags { on: bool : 1, level: u8 : 3, count: u32 }
struct Item { tag: u8, weight: f64, sizes: [i16; 3] }
fn f(i: i32, j: i32, p: *Item) {
    let mut items: [Item; 3];
    let mut flags: [Flags; 400];
    items[i].sizes[j] = 7;
    items[1].sizes[1..3] = [1, 2];
    flags[i + 1].level = p.tag;
}
"""


def words(text):
    return [" ".join(line.split()) for line in text.split("\n")]


def test_compare_counts_both_lowerings_and_binds_the_one_with_places(shell):
    lines = words(shell.text(f"%%place m --compare\n{SUM3}"))
    assert {"element loads 9 3 3 3.0×", "element loads executed 9 3 3 3.0×", "result 7 7 7"} <= set(lines)
    assert "Output sum3([1, 2, 4]) == 7" in lines
    assert sum("index_get" in line for line in lines) == 3
    assert "index_get" not in str(shell.variables["m"])


def test_compare_shows_unsigned_and_poison_results_as_such(shell):
    text = (
        "fn big() -> u32 { 4000000000 }\nfn none() -> i8 { let mut x: i8; x }\n// run: big()\n// run: none()"
    )
    lines = words(shell.text(f"%%place --compare\n{text}"))
    assert {"result" + " 4000000000" * 3, "result" + " poison" * 3} <= set(lines)


def test_compare_fails_as_a_plain_cell_does(shell):
    for text in (SUM3.replace("== 7", "== 8"), SUM3.replace("arr[2]", "arr[3]"), SUM3 + "// run: sum(1)"):
        assert shell.error(f"%%place bad --compare\n{text}") == shell.error(f"%%place bad\n{text}")
    assert "would load all" in shell.error("%%place bad --compare\nfn f() -> u8 { [0; 70000][1] }")
    assert "bad" not in shell.variables


def test_the_layout_gives_offsets_and_padding_as_text(shell):
    lines = words(shell.text(f"%%place --view layout\n{ITEMS}"))
    assert {
        "items: [Item; 3], 72 bytes",
        "items[i].sizes[j] is at 24 × i + 2 × j + 16, and takes 2 bytes",
        "items[1].sizes[1..3] is at 42, and takes 4 bytes",
        "flags[i + 1].level is at 8 × (i + 1), bit 1, and takes 3 bits",
        "(*p).tag is at 0, and takes 1 byte",
        "at 1: padding, 7 bytes",
        "at 22: padding, 2 bytes",
    } <= set(lines)


def test_places_of_the_ir_have_a_layout_too(shell):
    lines = words(shell.text(f"%%ir --view layout\n{program('projections.ir')}"))
    assert "(*$cells[0].next).values[2] is at 12, and takes 4 bytes" in lines
    assert "$cells[1].values[2..4] is at 44, and takes 8 bytes" in lines


def test_the_alias_matrix_compares_each_pair_of_places(shell):
    text = """struct P { x: i32, y: i32 }
    fn f(i: i32, j: i32, p: *i32) -> i32 {
        let mut a: [P; 4];
        let mut k = i;
        a[k].x = 1; a[j].x = 2; a[k].y = 3; *p = 4;
        let whole = a[i];
        whole.x
    }"""
    lines = words(shell.text(f"%%place --view alias\n{text}"))
    assert any(line.startswith("$a[%i].x 1 must may no no must") for line in lines)


def test_choosing_a_place_lights_its_bytes_beside_its_offset(notebook):
    view = notebook.view(f"%%place --view layout,alias --target interp\n{ITEMS}")
    total, lit = view.locator(".irnb-memory-sum"), view.locator(".irnb-memory-scalar.irnb-memory-chosen")
    view.get_by_label("i", exact=True).fill("1")
    view.get_by_label("j", exact=True).fill("2")
    expect(total).to_contain_text("offset = 24 × i + 2 × j + 16 = 44")
    expect(lit).to_have_attribute("title", "items[1].sizes[2]: i16, 2 bytes at 44")
    expect(view.locator(".irnb-memory-track .irnb-memory-possible")).to_have_count(8)
    expect(view.get_by_title("padding, 7 bytes at 49")).to_be_visible()

    view.get_by_title("items[2].weight: f64").click()
    expect(total).to_have_text("offset = 56" + "8 bytes from there")
    view.get_by_role("button", name="items[1].sizes[1..3]").click()
    expect(lit).to_have_count(2)

    view.get_by_role("button", name="flags[i + 1].level").click()
    view.get_by_label("i + 1").fill("399")
    expect(lit).to_have_attribute("title", "flags[399].level: u8 : 3, 3 bits at 3192, bit 1")

    view.locator('.irnb-tile[data-key="0,0"]').click()
    expect(view.locator(".irnb-reason")).to_contain_text("must alias, since they are the same bytes")


def test_the_comparison_switches_to_the_raised_code(notebook):
    view = notebook.view(f"%%place --compare --target interp\n{SUM3}")
    expect(view.get_by_text("index_get")).to_have_count(3)
    view.get_by_label("after raise-places").check()
    expect(view.get_by_text("place_read")).to_have_count(6)
