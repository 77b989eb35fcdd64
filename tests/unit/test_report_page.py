"""Drives report.html in headless Chromium, at the width of a desktop and of a phone."""

import os
import re
import shutil
from datetime import date, timedelta
from itertools import pairwise

import pytest
from playwright.sync_api import expect, sync_playwright

from benchplan._history.marks import accept_steps, mark_machine_change
from benchplan._history.samples import run_of
from benchplan._history.store import add_run
from benchplan._history.trends import load_trends
from benchplan._model.explanation import Difference, Explanation, Part
from benchplan._model.outputs import OutputResult
from benchplan._model.report import Report
from benchplan._model.rules import Quarantine, WaiverUse
from benchplan._model.series import Check, Series
from benchplan._model.verdict import Finding
from benchplan._report.publishing import write_outputs
from benchplan._report.run import Overview
from benchplan._results.result import Result
from tests.benchmarks.report_rendering import synthetic_reports
from tests.unit.kernel_reports import LONG_SHAPE, RAW_LINE, case, measured, pull_request, shapes
from tests.unit.report_samples import HOSTILE, report

pytestmark = pytest.mark.slow

DESKTOP, PHONE = 1280, 360
on_a_phone_too = pytest.mark.parametrize("window", [DESKTOP, PHONE], indirect=True)
OFFLINE = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
SHOWN = "#table tbody tr:visible"
SHOWN_LABELS = """axis => [...axis.children]
  .filter(label => getComputedStyle(label).visibility === "visible")
  .map(label => label.getBoundingClientRect()).map(box => [box.left, box.right])"""
BROKEN_NUMBERS = """element => {
  const broken = [], texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const number of texts.currentNode.data.matchAll(/[0-9.]+/g)) {
      const range = new Range();
      range.setStart(texts.currentNode, number.index);
      range.setEnd(texts.currentNode, number.index + number[0].length);
      if (new Set([...range.getClientRects()].map(box => box.y)).size > 1) broken.push(number[0]);
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("BENCHPLAN_CHROMIUM") or shutil.which("chromium")
    assert program, "put chromium on PATH, or name it in BENCHPLAN_CHROMIUM"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield browser
        browser.close()


def written(folder, reports, trends=()):
    results = [Result(item, cached=item is reports[0]) for item in reports]
    write_outputs(Overview(results, trends=trends), folder)
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def urls(tmp_path_factory):
    models = list(synthetic_reports(20, ["plaid-cpu", "stripe-cpu"], slow_share=0))
    slow = next(synthetic_reports(1, ["tf-cpu"], slow_share=1))
    findings = [Finding("error", HOSTILE, HOSTILE, HOSTILE, HOSTILE)]
    hostile = report(HOSTILE, "ERROR", HOSTILE, findings=findings, log_tail=HOSTILE)
    hostile.checks = [Check(HOSTILE, HOSTILE, detail=HOSTILE)]
    hostile.outputs = [OutputResult(HOSTILE, "golden", False, HOSTILE)]
    kernels = pull_request()
    stores = tmp_path_factory.mktemp("stores")
    hostile_step = {(HOSTILE, "s"): [1] * 5 + [1.3] * 4}
    steps = {
        ("rate", "GB/s"): [200] * 26 + [161] * 4,
        ("latency", "ms"): [1.006**number for number in range(30)],
    }
    closed = {
        ("latency", "ms"): [1] * 6 + [1.3] * 10 + [1] * 14,
        ("peak", "MB"): [1] * 8 + [1.5] * 22,
        ("load", "s"): [1] * 22 + [2] * 8,
    }
    trends = stored_trends(stores / "closed", kernels[2], closed, accepted=["commit8"])
    mark_machine_change(stores / "closed", trends, "commit22", "new disk")
    runs = {
        "models": ([*models, slow, hostile], stored_trends(stores / "models", slow, hostile_step)),
        "kernels": (kernels, []),
        "retry": (kernels[1:], []),
        "review": (under_review(), []),
        "history": (kernels[2:], stored_trends(stores / "history", kernels[2], steps)),
        "closed": (kernels[2:], load_trends(stores / "closed")),
    }
    return {name: written(tmp_path_factory.mktemp(name), *run) for name, run in runs.items()}


def under_review():
    """Noise, a speed-up among passes, a leak, a waiver and a wrong output."""
    noisy = case("noisy", "cpu", [measured("noisy", {}, 27416, 0.65, unit="ns")])
    sizes = [case("gemm", "cpu", shapes("gemm"), n) for n in (1, 2)]
    sizes[1].comparisons[0].slowdown = 1.04
    fast = measured("gemm", {}, 5_126_601_922, 0.56, "faster", unit="B/s")
    fast[1].better, fast[1].reference = "higher", 3e9
    leak = [*shapes("leaky"), measured("memory", {}, 2e8, 1.23, "slower", unit="B")]
    slower = [Finding("failure", "performance", "memory 1.23x more")]
    waived = case("waived", "cpu", [measured("waived", {}, 27416, 1.12, "slower", unit="ns")])
    waived.comparisons[0].excuse, waived.comparisons[0].reference = "waiver", 29391
    waived.waivers = [WaiverUse("waivers/a.yml", "Bounds checks", {"waived": 1.2}, "applied")]
    waived.quarantine = Quarantine("A noisy card", "2999-01-01", ["other"])
    differs = [Finding("failure", "correctness", "the output scales differs")]
    wrong = case("wrong", "cpu", [measured("wrong", {}, 1, 1)], status="FAIL", findings=differs)
    wrong.outputs = [
        OutputResult("y", "golden", True, "float32", [4], 0),
        OutputResult("scales", "computed", False, "bfloat16", [512], 511),
    ]
    return [
        noisy,
        *sizes,
        case("gemm", "cpu", [fast, measured("other", {}, 1, 1.03)], 4),
        case("leaky", "cpu", leak, status="FAIL", findings=slower),
        waived,
        wrong,
    ]


def stored_trends(store, of, metrics, accepted=()):
    """`metrics` has the values over commits for each name and unit."""
    for number, values in enumerate(zip(*metrics.values(), strict=True)):
        day = date(2024, 5, 10) + timedelta(number)
        stamp = {"commit": f"commit{number}", "commit_time": f"{day}T10:00:00+00:00"}
        series = [
            Series(name, {}, unit, [value], {"p50": value})
            for (name, unit), value in zip(metrics, values, strict=True)
        ]
        run = Report(
            of.case, label=f"//ci:{of.case.name}", status="PASS", series=series, stamp=stamp
        )
        add_run(store, run_of(run))
    for commit in accepted:
        accept_steps(store, load_trends(store), commit, HOSTILE)
    return load_trends(store)


@pytest.fixture(scope="module")
def window(browser, request):
    size = {"width": getattr(request, "param", DESKTOP), "height": 800}
    context = browser.new_context(viewport=size, permissions=["clipboard-read", "clipboard-write"])
    yield context
    context.close()


@pytest.fixture
def visit(window, urls):
    """Opens a run's page. Whatever a test does with it must cause no error and no request."""
    page = window.new_page()
    problems, requests = [], set()
    for event in ("console", "pageerror"):
        page.on(event, lambda problem: problems.append(problem))
    page.on("request", lambda request: requests.add(request.url))

    def go(name, fragment=""):
        page.goto(urls[name] + fragment)
        return page

    yield go
    page.close()
    assert (problems, requests - set(urls.values())) == ([], set())


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2


def on_screen(page, locator):
    box, size = locator.bounding_box(), page.viewport_size
    return 0 <= box["x"] <= size["width"] - box["width"] and 0 <= box["y"] < size["height"]


def test_a_crash_comes_before_any_timing_and_opens_on_its_log(visit):
    page = visit("models")
    expect(page.locator("h1")).to_contain_text("1 of 42 cases failed, 1 errored")
    expect(page.locator(".counts a")).to_contain_text(["1 failed", "1 errored"])
    first, second = page.locator("main > section").first.locator(".list > details").all()
    expect(first.locator(".command pre")).to_have_text("bazel run //ci:infer/model000/tf-cpu")
    expect(second.locator(".log")).to_be_hidden()
    second.locator("summary").first.click()
    expect(second.locator(".log")).to_be_visible()
    expect(second.locator(".log")).to_contain_text("<script>alert(1)</script></template>")


@on_a_phone_too
def test_it_leads_with_what_changed_in_words(visit):
    page = visit("kernels")
    lines = page.locator("main > section").first.locator(".line:not(.foot)")
    expect(lines.locator(".change")).to_have_text(
        ["1.30x slower", "1.23x more", "inconclusive", "1.43x faster"]
    )
    expect(lines.first).to_contain_text("softmax [n=4096]")
    expect(lines.first).to_contain_text("1.25x to 1.35x slower (about 95% confidence, 12 pairs)")
    assert on_screen(page, lines.first.locator(".change"))
    expect(page.locator(SHOWN, has_text="ops/matmul/cpu").first).to_contain_text("1.43x faster")
    lines.first.locator("a").click()
    assert not re.search(r"Ratio|Slowdown|0\.7[07]|∞", page.locator("body").inner_text())


@on_a_phone_too
def test_the_chart_of_changes_has_ticks_on_both_sides_and_no_passes(visit):
    chart = visit("kernels").locator("#changes")
    ticks = chart.locator(".ticks span:visible")
    expect(ticks.first).to_have_text("1.5x better")
    expect(ticks.last).to_have_text("1.5x worse")
    expect(chart).not_to_contain_text("cpu-avx512")
    slow, fast = chart.locator(".line.slower").first, chart.locator(".line.faster")
    bar, unity = slow.locator(".span").bounding_box(), middle(slow.locator(".unity"))
    assert unity < bar["x"] < middle(slow.locator(".estimate")) < bar["x"] + bar["width"]
    assert middle(ticks.first) < middle(fast.locator(".estimate")) < unity


def test_a_timing_failure_opens_on_its_series_and_not_on_the_log(visit):
    failure = visit("kernels").locator("#failures")
    expect(failure.locator("tbody tr").first).to_contain_text("4.1 ms → 5.32 ms")
    expect(failure.get_by_text(RAW_LINE)).to_be_hidden()
    failure.get_by_text("End of the log").click()
    expect(failure.get_by_text(RAW_LINE)).to_be_visible()


@on_a_phone_too
def test_time_and_change_are_drawn_against_a_numeric_axis(visit):
    figures = visit("kernels").locator("#sizes figure")
    times, changes = figures.first.locator(".plot").all()
    expect(times.locator(".x")).to_have_text(["256", "1,024", "4,096"])
    before, after = (times.locator(f".{side} circle").last for side in ("control", "treatment"))
    assert after.bounding_box()["y"] < before.bounding_box()["y"]
    expect(changes.locator("circle.slower")).to_have_text("n=4096: 1.30x slower")
    expect(figures.filter(has_text="norm against batch_size")).to_have_count(1)


def test_the_health_of_the_device_is_beside_the_samples(visit):
    dialog = visit("kernels", "#case=ops/softmax/cpu").locator("dialog")
    expect(dialog.locator(".samples .label").first).to_have_text("treatment")
    expect(dialog.locator(".health")).to_contain_text("In 2 of 6 launches: throttled by heat")
    clock = dialog.get_by_role("img", name="Clock, launch by launch")
    expect(clock.locator(".treatment circle").last).to_have_text("Launch 6, treatment: 1,680 MHz")


@on_a_phone_too
def test_an_explained_failure_shows_its_profile(visit, tmp_path, urls):
    slow, *_ = pull_request()
    parts = [
        Part("aten::sort", "operator", f"softmax [shape={LONG_SHAPE}]", 1e-3, 3e-3, 0.5, [1, 2]),
        Part(HOSTILE, "kernel", HOSTILE, 0, 1e-3, 0.25, [0, 1]),
    ]
    differences = [Difference("package", "triton", "3.4", "3.5")]
    slow.explanation = Explanation("torch", parts, differences, [HOSTILE])
    urls["explained"] = written(tmp_path, [slow])
    page = visit("explained")
    first, hostile, package = page.locator("#failures .explanation tbody tr").all()
    expect(first.locator("td")).to_contain_text(["aten::sort", "1 ms", "3.00x slower", "+50.0%"])
    expect(hostile).to_contain_text("<script>")
    expect(package.locator("td")).to_have_text(["triton", "package", "3.4", "3.5"])
    first.scroll_into_view_if_needed()
    assert on_screen(page, first.locator(".name"))
    assert on_screen(page, first.locator("[data-name=Change]"))


def test_no_column_is_empty(visit):
    names = ["Result", "Case", "Change", "Time", "Reference"]
    expect(visit("kernels").locator("#table th")).to_have_text(names)
    expect(visit("models").locator("#table th")).to_have_text([*names, "Compile", "Efficiency"])


def test_filters_by_words_and_by_result(visit):
    page = visit("models")
    expect(page.locator(SHOWN)).to_have_count(30)
    page.click("#show-all")
    expect(page.locator(SHOWN)).to_have_count(42)
    page.get_by_label("Filter by name").press_sequentially("STRIPE model01")
    expect(page.locator(SHOWN)).to_have_count(10)
    page.get_by_label("Filter by result").select_option("fail")
    expect(page.locator(SHOWN)).to_have_count(0)
    page.click("[data-result=cached]")
    expect(page.locator(SHOWN)).to_contain_text(["infer/model000/plaid-cpu"])


def test_filters_by_platform_suite_and_axis(visit, tmp_path, urls):
    other = report("conv")
    urls["suites"] = written(tmp_path, [*pull_request(), other])
    page = visit("suites")
    page.get_by_label("Filter by platform").select_option("cpu")
    expect(page.locator(SHOWN)).to_have_count(7)
    page.get_by_label("Filter by suite").select_option("ops")
    expect(page.locator(SHOWN)).to_have_count(6)
    page.get_by_label("Filter by batch_size").select_option("8")
    expect(page.locator(SHOWN)).to_contain_text(["ops/norm/cpu bs8"])


def test_sorts_by_number_with_blanks_last(visit):
    page = visit("models", "#all=yes")
    for descending in (False, True):
        page.get_by_role("button", name="Time").click()
        *times, blank = page.locator(f"{SHOWN} [data-name=Time]").evaluate_all(
            "cells => cells.map(cell => parseFloat(cell.dataset.value) || null)"
        )
        assert (times, blank) == (sorted(times, reverse=descending), None)


def test_filter_and_order_still_apply_after_back_and_in_a_shared_link(visit):
    page = visit("kernels")
    page.get_by_label("Filter by platform").select_option("cpu-avx512")
    page.get_by_role("button", name="Case").click()
    names = ["ops/matmul/cpu-avx512", "ops/softmax/cpu-avx512"]
    fragment = "#" + page.url.partition("#")[2]
    page.locator(f"{SHOWN} a").first.click()
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    visit("models").go_back()
    expect(page.locator(f"{SHOWN} a")).to_have_text(names)
    expect(page.get_by_label("Filter by platform")).to_have_value("cpu-avx512")
    expect(visit("retry", fragment).locator(f"{SHOWN} a")).to_have_text(names)


def test_a_link_opens_the_same_case_after_a_retry(visit):
    page = visit("kernels")
    page.locator(f"{SHOWN} a", has_text="bs8").click()
    fragment = "#" + page.url.partition("#")[2]
    expect(visit("retry", fragment).locator("dialog h3")).to_contain_text("ops/norm/cpu bs8")
    gone = visit("retry", "#case=ops/softmax/cpu")
    expect(gone.locator("dialog")).to_contain_text("This run has no case ops/softmax/cpu")


def test_a_grid_cell_opens_its_case_again_and_again(visit):
    page = visit("models")
    for _ in range(2):
        page.click("#grid a.fail")
        expect(page.locator("dialog .samples .label")).to_have_text(["treatment", "control"])
        page.keyboard.press("Escape")
        page.wait_for_url(lambda address: "case=" not in address)
    page.click("#grid a.error")
    expect(page.locator("dialog td").first).to_contain_text("<script>")


@pytest.mark.parametrize("place", ["#grid", "#table", "#changes"])
@on_a_phone_too
def test_closing_a_case_gives_the_focus_back(visit, place):
    page = visit("kernels")
    link = page.locator(f"{place} a").last
    link.press("Enter")
    expect(page.get_by_role("button", name="Close")).to_be_focused()
    page.keyboard.press("Escape")
    expect(link).to_be_focused()
    assert on_screen(page, link)


def test_a_grid_link_has_a_name(visit):
    name = "ops/matmul/cpu: passed, 1.43x faster in 1 of 3 series"
    expect(visit("kernels").get_by_role("link", name=name)).to_have_text("✓ 1.43x faster")


def test_a_command_can_be_copied(visit):
    page = visit("kernels")
    page.locator("#failures").get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == "bazel run //ci:ops/softmax/cpu"
    expect(page.get_by_role("button", name="Copied")).to_have_count(0)


@on_a_phone_too
def test_a_name_is_on_screen_with_its_figure_and_no_number_is_broken(visit):
    page = visit("kernels")
    for place in ("#changes .line", "#failures tr", "dialog tr"):
        if "dialog" in place:
            page.locator("#changes a").first.click()
        line = page.locator(place, has_text=LONG_SHAPE)
        line.scroll_into_view_if_needed()
        assert on_screen(page, line.locator(".name"))
        assert on_screen(page, line.locator(".change"))
        assert line.evaluate(BROKEN_NUMBERS) == []
    page.keyboard.press("Escape")
    row = page.locator(SHOWN).first
    row.scroll_into_view_if_needed()
    assert on_screen(page, row.locator("a"))
    assert on_screen(page, row.locator("[data-name=Change]"))


@on_a_phone_too
def test_a_new_step_shows_in_the_header_and_names_its_first_bad_commit(visit):
    page = visit("history")
    expect(page.locator("header")).not_to_have_class("pass")
    page.locator("header").get_by_role("link", name="2 lasting changes for the worse").click()
    step, drift = page.locator("#trends figure > p").all()
    # The throughput fell by 19.5%.
    expect(step).to_have_text("1.24x slower; first bad commit commit26, last good commit25.")
    expect(drift).to_have_text(re.compile(r"1\.1\dx slower by drift over \d+ commits; first bad"))
    assert on_screen(page, step)
    ticks = page.locator("#trends figure").first.locator(".x")
    expect(ticks).to_contain_text(["commit0", "2024-05-10", "commit2", "2024-06-08"])


def test_the_command_that_bisects_a_step_can_be_copied(visit):
    page = visit("history")
    page.locator("#trends").get_by_role("button", name="Copy").first.click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "bazel run //ci:bisect -- ops/matmul/cpu --good commit25 --bad commit26"


@on_a_phone_too
def test_steps_that_recovered_or_were_accepted_say_so_and_raise_no_alert(visit):
    page = visit("closed")
    expect(page.locator("header")).to_have_class("pass")
    expect(page.locator("#trends figure > p")).to_have_text(
        [
            "Change of machine at commit22, which reads 2.00x slower.",
            "Reason: new disk",
            "Accepted: 1.50x more; first bad commit commit8.",
            re.compile("Reason: .*<script>"),
            "Recovered at commit16. It was 1.30x slower; first bad commit commit6.",
        ]
    )
    expect(page.locator("#trends :is(.slower, .command)")).to_have_count(0)
    recovered = page.locator("#trends figure", has_text="Recovered")
    assert middle(recovered.locator(".upright.same")) < middle(recovered.locator(".upright.faster"))


def test_noise_is_no_change_and_figures_agree_with_their_factor(visit):
    page = visit("review")
    noisy = page.locator(SHOWN, has_text="ops/noisy")
    expect(noisy.locator("[data-name=Change]")).to_have_text("no proved change")
    assert "1.54x" not in page.locator("body").inner_text()
    expect(page.locator("#changes .figure")).to_contain_text(
        [
            "1.23x more 200 MB → 246 MB",
            "1.12x slower (waived) 27.4 \N{MICRO SIGN}s → 30.7 \N{MICRO SIGN}s",
            "1.79x faster 1.61 GB/s → 2.87 GB/s",
        ]
    )
    expect(page.locator("header .overall")).to_contain_text("geometric mean of 13 series")


def test_a_speed_up_shows_in_the_grid_and_is_found(visit):
    page = visit("review")
    expect(page.locator("#grid tr", has_text="gemm").locator("a:visible")).to_have_text(
        "✓ 1.79x faster"
    )
    page.get_by_label("Filter by name").fill("faster")
    expect(page.locator(f"{SHOWN} a")).to_have_text(["ops/gemm/cpu bs4"])


def test_a_failed_case_is_not_drawn_flat(visit):
    figures = visit("review").locator("#sizes figure")
    expect(figures.first).to_contain_text("gemm")
    expect(figures.filter(has_text="leaky")).to_have_count(0)


def test_sample_plots_say_which_way_is_worse(visit):
    page = visit("review", "#case=ops/gemm/cpu bs4")
    expect(page.locator("dialog h4 .note")).to_have_text(
        ["Further right is faster.", "Further right is slower."]
    )


@on_a_phone_too
def test_waivers_and_outputs_have_tables(visit):
    page = visit("review")
    expect(page.locator("#allowances tbody tr")).to_contain_text(
        [re.compile(r"Waiver applied.*1\.20x.*Bounds checks", re.S), "Quarantine until 2999-01-01"]
    )
    page.locator(f"{SHOWN} a", has_text="ops/wrong").click()
    row = page.locator("dialog table", has_text="Held against").locator("tbody tr").first
    expect(row.locator("td")).to_contain_text(["bfloat16 [512]", "fail", "computed", "511"])
    row.scroll_into_view_if_needed()
    assert on_screen(page, row.locator("td").last)


def test_an_open_step_shows_wherever_its_case_does(visit):
    page, said = visit("history"), "rate is 1.24x slower since commit26"
    expect(page.locator("#grid a.stepped")).to_have_text("✓ 1.43x faster, open step")
    page.locator(SHOWN, has_text=said).locator("a").click()
    expect(page.locator("dialog")).to_contain_text(said)


def test_a_case_that_was_closed_leaves_nothing_to_go_back_through(visit, urls):
    visit("retry")
    page = visit("kernels")
    for link in page.locator(f"{SHOWN} a").all()[:2]:
        link.click()
        page.get_by_role("button", name="Close").click()
        page.wait_for_url(urls["kernels"])
    page.go_back()
    assert page.url == urls["retry"]


@on_a_phone_too
def test_a_shared_filter_opens_on_its_table_and_holds_for_the_whole_page(visit):
    page = visit("review", "#.batch_size=2")
    assert on_screen(page, page.locator(SHOWN))
    expect(page.locator("main h2:visible")).to_have_text(
        ["Cases", "Across sizes", "Workloads by platform"]
    )
    expect(page.locator("#grid a:visible")).to_have_accessible_name(re.compile("gemm/cpu bs2"))
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("main h2:visible").first).to_have_text("Failures")


def test_the_filters_are_a_few_tabs_from_the_top(visit):
    page = visit("review")
    for _ in range(page.locator("header a").count() + 1):
        page.keyboard.press("Tab")
    expect(page.get_by_label("Filter by name")).to_be_focused()


def test_the_first_click_on_change_puts_the_worst_first(visit):
    page = visit("review")
    page.get_by_role("button", name="Change").click()
    changes = page.locator(f"{SHOWN} [data-name=Change]")
    expect(changes.first).to_contain_text("1.23x more")
    expect(changes.last).to_contain_text("1.79x faster")


@on_a_phone_too
def test_close_stays_on_screen_and_no_label_overprints_another(visit):
    page = visit("kernels", "#case=ops/softmax/cpu")
    page.locator("dialog .facts").evaluate("facts => facts.scrollIntoView()")
    assert page.locator("dialog").evaluate("dialog => dialog.scrollTop") > 200
    assert on_screen(page, page.get_by_role("button", name="Close"))
    for axis in page.locator(".ticks:visible").all():
        boxes = axis.evaluate(SHOWN_LABELS)
        assert len(boxes) > 1 and all(a[1] < b[0] for a, b in pairwise(boxes))


def test_the_charts_of_plaidml(visit):
    page = visit("models")
    expect(page.locator("#efficiency .median")).to_have_count(3)
    expect(page.locator("#engines h4")).to_have_text(["Execution time", "Compile time"])


@pytest.mark.parametrize("name", ["models", "kernels", "history", "closed"])
@on_a_phone_too
def test_follows_the_colour_scheme_and_fits_the_window(visit, name):
    page = visit(name)
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
