from marionette_driver import By, Wait

from nichebench.report import html
from nichebench.storage import results_file, schema


def test_alert_reload_back_navigation_and_printing(firefox, report_directory, tmp_path):
    def find_visible(selector):
        return [element for element in firefox.find_elements(By.CSS_SELECTOR, selector) if element.is_displayed()]

    def wait_until_visible(selector):
        return Wait(firefox, timeout=30).until(lambda _: find_visible(selector), message=selector)

    report = results_file.load_results(report_directory / "results.json")
    report.problems = [schema.Problem("the gate broke")]
    firefox.navigate(html.write_report(report, tmp_path).as_uri())
    assert "the gate broke" in wait_until_visible("[role=alert]")[0].text
    find_visible("[name=q]")[0].send_keys("higher")
    find_visible(".finding .permalink")[0].click()
    firefox.refresh()
    assert len(wait_until_visible(".finding[open]")) == len(find_visible(".finding")) == 1
    firefox.find_element(By.LINK_TEXT, "test_audit").click()
    assert len(find_visible(".finding")) > 1
    firefox.go_back()
    assert len(find_visible(".finding")) == 1
    assert find_visible("[name=q]")[0].get_property("value") == "higher"

    firefox.navigate((report_directory / "index.html").as_uri())
    wait_until_visible("body[data-ready]")
    count_plots = "document.body.dataset.plotCount = document.querySelectorAll('.exhibit .js-plotly-plot').length"
    firefox.execute_script(f"window.addEventListener('beforeprint', () => {count_plots})", sandbox=None)
    firefox._send_message("WebDriver:Print", {})
    assert find_visible("body")[0].get_attribute("data-plot-count") == "4"
