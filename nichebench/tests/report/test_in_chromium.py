import pytest
from playwright.sync_api import expect

from .suite import UNSAFE_TEXT


@pytest.fixture
def page(open_in_chromium, report_directory):
    return open_in_chromium(report_directory / "index.html")


def locate_finding(page, text):
    return page.locator(".finding", has=page.locator(".statement", has_text=text))


def locate_visible_titles(page):
    return page.locator(".finding:visible .statement, .exhibit:visible .exhibit-number")


def test_header_counts_findings_by_paper_and_tiles_filter_them(page):
    counts = page.locator(".counts", has_text="Doe 2020")
    expect(counts.locator(".tile b")).to_have_text(["2", "1", "1", "0", "0"])
    expect(counts).to_contain_text("1 overturned by our check")
    expect(page.locator("#headline a")).to_have_text(["A higher rate learns faster"])
    expect(page.locator("#failing")).to_contain_text("It holds on one case")
    expect(page.locator(".alert")).to_have_count(0)
    counts.locator(".fails-in-some-cases").click()
    expect(locate_visible_titles(page)).to_have_text(["It holds on one case"])


def test_link_filters_contradicted_cases(page):
    page.get_by_role("link", name="List every contradicted case").click()
    expect(locate_visible_titles(page)).to_have_text(["It holds on one case", "Not when it is fair"])
    expect(page.locator(".chip:visible")).to_have_text(["✗ no"])


def test_search_matches_tasks_and_figure_numbers(page):
    for query, expected_titles in {
        "HIGHER rate": ["A higher rate learns faster"],
        "Figure 1": ["A higher rate learns faster"],
        "fig. 12": ["Once is enough"],
        "Fig 10": ["Fig. 10"],
        "F1 doe": ["A higher rate learns faster", "Fig. 4", "Fig. 10"],
        "tables 1 F3": ["So far, so good"],
        "(zebra[": [],
    }.items():
        page.get_by_label("Filter by text").fill(query)
        expect(locate_visible_titles(page)).to_have_text(expected_titles)
    expect(page.locator("#no-matches")).to_be_visible()


def test_filters_and_open_elements_persist_after_reload_and_back_navigation(page):
    page.get_by_label("Filter by text").fill("higher")
    locate_finding(page, "A higher rate").locator(".statement").click()
    audit = locate_finding(page, "A higher rate").get_by_role("link", name="test_audit")
    page.wait_for_function("history.state.open.some(id => id.endsWith('-all'))")
    page.reload()
    expect(locate_visible_titles(page)).to_have_count(1)
    audit.click()
    expect(locate_finding(page, "Not when").get_by_text("A known reason.")).to_be_in_viewport()
    expect(page.get_by_label("Filter by text")).to_have_value("")
    page.evaluate("history.back()")
    expect(page.get_by_label("Filter by text")).to_have_value("higher")
    expect(locate_visible_titles(page)).to_have_count(1)
    expect(audit).to_be_visible()


def test_chip_opens_its_case_at_a_shareable_url(page):
    locate_finding(page, "So far").locator(".chip", has_text="F13").click()
    url = page.evaluate("location.href")
    page.goto("about:blank")
    page.goto(url)
    expect(page.locator(".case", has_text="F13").get_by_text("Tested:")).to_be_in_viewport()


def test_open_finding_shows_source_settings_and_plots(page):
    entry = locate_finding(page, "A higher rate")
    entry.locator(".permalink").first.click()
    for text in ("Doe 2020, Fig. 1", "12.345", "rate: 0.001 instead of 0.01", "pytest test_it.py::test_rate"):
        expect(entry).to_contain_text(text, use_inner_text=True)
    expect(entry.locator(".plot").first.locator(".point")).to_have_count(10)
    expect(entry.locator(".plot").last.locator(".js-fill")).to_have_count(2)


def test_click_in_effects_plot_opens_the_case(page):
    page.locator(".effects .permalink").first.click()
    point = page.locator(".effects .scatterlayer .point").first
    expect(point).to_be_in_viewport()
    box = point.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator(".hovertext")).to_contain_text("test_rate")
    page.mouse.down()
    page.mouse.up()
    expect(locate_finding(page, "A higher rate").get_by_text("Tested:")).to_be_in_viewport()


def test_printing_draws_every_exhibit_with_dark_text(page):
    page.emulate_media(color_scheme="dark")
    page.locator(".exhibit .permalink").last.click()
    label = page.locator(".xtick text").last
    expect(label).to_have_css("fill", "rgb(230, 233, 236)")
    count_plots = "window.plotCount = queryAll('.exhibit .js-plotly-plot').length"
    page.evaluate(f"addEventListener('beforeprint', () => {count_plots})")
    assert page.pdf().startswith(b"%PDF")
    assert page.evaluate("window.plotCount") == page.locator(".exhibit .plot").count() == 4
    expect(page.locator(".exhibit[open]")).to_have_count(1)
    page.emulate_media(media="print")
    expect(label).to_have_css("fill", "rgb(29, 35, 41)")


def test_plots_fit_a_narrow_viewport_and_user_text_is_escaped(page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.evaluate("queryAll('details').forEach(entry => entry.open = true); queryAll('.plot').forEach(drawPlot)")
    expect(page.locator(".plot:not(.js-plotly-plot)")).to_have_count(0)
    assert page.evaluate("[window.injected, document.images.length]") == [None, 0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    expect(page.locator(".statement", has_text="=1+1")).to_have_text(UNSAFE_TEXT)
    expect(page.locator(".exhibit .legendtext")).to_contain_text(["=1+1 </script><script>"])
