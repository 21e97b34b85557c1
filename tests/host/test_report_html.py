"""The HTML report and comparison, opened in a real browser."""

import os
import re
import shutil
import xml.etree.ElementTree as ElementTree

import made_logs as made
import made_samples
import pytest
from harness import wait_until
from made_logs import legoprof
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

HOSTILE = ["</svg><script>window.ran=1</script>", "<img/src=x/onerror=window.ran=1>", "$\\frac{$",
           "&amp;\"'"]


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
    assert options.binary_location, "no Chromium; run scripts/bootstrap test-all"
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update",
                 "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND",
                 "window-size=1300,900", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        driver.set_page_load_timeout(90)
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    """Open a command's page, and check that it fetched nothing and met no error."""
    def run(command, *sides, status=0):
        folders = [made.save_runs(tmp_path / str(i), boots) for i, boots in enumerate(sides)]
        result = legoprof(command, *folders, "-o", tmp_path / "page.html")
        assert result.status == status, result.err
        browser.get((tmp_path / "page.html").as_uri())
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        return browser
    return run


def texts(page, selector):
    return page.execute_script(
        "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)


def test_our_log(show, tmp_path):
    page = show("report", [made.ours()])
    assert texts(page, "h2") == ["TLB shootdown", "RPC", "Profile points", "Heatmap", "Overhead",
                                 "Set-up"]
    drawn = page.find_elements(By.CSS_SELECTOR, "figure svg")
    assert len(drawn) == 10 and all(svg.size["width"] > 400 for svg in drawn)
    assert {"remote CPUs", "ceiling (33)", "best (48)", "4 threads", "4200 / 4096", "p25 to p75",
            "flush_tlb_others", "59.93%"} <= set(texts(page, "svg text"))
    assert page.execute_script("return document.body.scrollWidth <= window.innerWidth")

    cell = page.find_element(By.XPATH, "//td[.='12,090']")
    assert not page.execute_script("return arguments[0].checkVisibility()", cell)
    page.find_element(By.XPATH, "//summary[contains(., 'tlb_cpus')]").click()
    assert page.execute_script("return arguments[0].checkVisibility()", cell)

    page.execute_cdp_cmd("Page.setDownloadBehavior",
                         {"behavior": "allow", "downloadPath": str(tmp_path)})
    page.find_elements(By.LINK_TEXT, "Save SVG")[1].click()
    saved = tmp_path / "figure-2.svg"
    wait_until(lambda: saved.exists() and saved.read_text().endswith("</svg>"), "the download")
    assert "ceiling (33)" in "".join(ElementTree.parse(saved).getroot().itertext())


def test_a_program_is_summed_up_first_and_its_pcache_tables_stand_together(show):
    summary = {"run": [1500000, "-"], "remote_wait": [750000, "50.00"]}
    log = made.ours() + made.generic("summary", ["time(ns)", "share(%)"], summary)
    for name in ("pcache", "pcache_sets", "odd_name"):
        log += made.generic(name, ["nr"], {"one": [1]})
    page = show("report", [log])
    assert texts(page, "h2") == ["Summary", "The pcache", "TLB shootdown", "RPC", "Profile points",
                                 "Heatmap", "Overhead", "Odd name", "Set-up"]
    assert texts(page, "#section-1 dd")[1:] == ["1.5 ms", "50.00%"]
    assert len(texts(page, "#section-2 table")) == 2


@pytest.mark.parametrize("missed, warnings", [(30, []), (302, ["missed 50% of its samples"])])
def test_a_busy_host_is_pointed_out(show, missed, warnings):
    *rows, end = made.heatmap("ns")
    note = f"# Missed: {missed} samples fell due while the host ran something else."
    page = show("report", [[*made.header(), *rows, note, f"{end} samples=302"]])
    assert re.findall(r"missed \S+ of its samples", " ".join(texts(page, ".serious"))) == warnings


def test_a_cut_legoos_log(show):
    page = show("report", [made.legoos()[:-3]], status=2)
    assert texts(page, "h2") == ["TLB shootdown", "RPC", "Profile points"]
    assert "the heatmap table is cut short" in texts(page, ".serious")[0]


def test_a_deterministic_page_has_no_unit_of_time(show):
    page = show("report", [made.ours(unit="instructions")])
    assert "instructions, not time" in texts(page, ".banner")[0]
    labels = " ".join(texts(page, "svg text, th"))
    assert "latency (instructions)" in labels
    assert not re.search(r"\b(ns|µs|ms|s|second)\b", labels)


@pytest.mark.parametrize("command", ["report", "compare"])
def test_text_from_a_log_stays_text(show, command):
    def log(ns):
        return [made.header(revision=f"{HOSTILE[0]}{ns}") + [f"error: {HOSTILE[1]}"]
                + made.points("ns", dict.fromkeys(HOSTILE, (1, ns)))
                + made.generic("odd", ["<i>(<b>)"], dict.fromkeys(HOSTILE, [ns]))]

    page = show(command, *[log(10), log(20)][:1 + (command == "compare")])
    assert page.execute_script("return window.ran") is None
    assert len(texts(page, "script")) == 1 and not texts(page, "img, i, b")
    assert set(HOSTILE) <= set(texts(page, "td"))
    assert all(name in "".join(texts(page, "svg text")) for name in HOSTILE)


def test_a_comparison(show):
    a = [made.ours(made.noisy(seed, 0.01, 0.01)) for seed in range(10)]
    b = [made.ours(made.noisy(seed, 0.01, 0.01, rpc=1.2), config="CONFIG_NR_CPUS=8")
         for seed in range(10, 20)]
    page = show("compare", a, b)
    assert "28 regressions" in texts(page, ".serious")[0]
    assert texts(page, "h2")[:2] == ["What differs", "Changes, worst first"]
    assert texts(page, "#section-1 td") == ["CONFIG_NR_CPUS", "64", "8"]
    assert len(texts(page, "#section-2 .regression")) == 28
    assert "regression" in texts(page, "svg text")


def flame_boxes(page):
    """Each box that is shown, by name: its width as a share of the graph, and its colour."""
    return page.execute_script("""
        const whole = document.querySelector('.flame svg').getBoundingClientRect().width;
        return Object.fromEntries([...document.querySelectorAll('.flame g')]
            .filter(g => g.style.display != 'none').map(g => g.querySelector('rect'))
            .map(r => [r.parentNode.dataset.name,
                       [Math.round(100 * r.getBoundingClientRect().width / whole),
                        r.getAttribute('fill')]]))""")


def flame_widths(page):
    return {name: width for name, (width, _) in flame_boxes(page).items()}


def test_a_flame_graph_zooms_and_searches(browser, tmp_path):
    run = made_samples.save_run(tmp_path / "run", {
        "worker;main;parse;lex": 30, "worker;main;parse": 10, f"worker;main;{HOSTILE[0]}": 60})
    assert legoprof("report", run, "-o", tmp_path / "page.html").status == 0
    browser.get((tmp_path / "page.html").as_uri())
    whole = {"all": 100, "worker": 100, "main": 100, "parse": 40, "lex": 30, HOSTILE[0]: 60}
    assert flame_widths(browser) == whole
    browser.find_element(By.CSS_SELECTOR, "[data-name=parse] rect").click()
    assert flame_widths(browser) == {"all": 100, "worker": 100, "main": 100, "parse": 100,
                                     "lex": 75}
    browser.find_element(By.CSS_SELECTOR, "[data-name=all] rect").click()
    assert flame_widths(browser) == whole
    browser.find_element(By.CSS_SELECTOR, ".flame input").send_keys("lex")
    assert texts(browser, ".flame output") == ["Matches span 30.00%"]
    assert browser.get_log("browser") == [] and not browser.execute_script("return window.ran")


def test_a_name_that_a_program_and_the_kernel_share_gets_the_colour_of_each(browser, tmp_path):
    run = made_samples.save_run(tmp_path / "run", {"t;user:main;user:memset": 1,
                                                   "t;user:main;fault;memset": 2})
    assert legoprof("report", run, "-o", tmp_path / "page.html").status == 0
    browser.get((tmp_path / "page.html").as_uri())
    blue = {box.find_element(By.TAG_NAME, "title").get_attribute("textContent").split()[1]:
            int(box.find_element(By.TAG_NAME, "rect").get_attribute("fill")[4:].split(",")[0]) > 180
            for box in browser.find_elements(By.CSS_SELECTOR, "[data-name=memset]")}
    assert blue == {"1": True, "2": False}


def test_a_differential_flame_graph_compares_shares(browser, tmp_path):
    sides = [made_samples.save_run(tmp_path / name, stacks) for name, stacks in {
        "a": {"t;main;grew": 200, "t;main;gone": 400, "t;main;steady": 400},
        "b": {"t;main;grew": 1190, "t;main;steady": 810}}.items()]
    assert legoprof("compare", *sides, "-o", tmp_path / "page.html").status == 0
    browser.get((tmp_path / "page.html").as_uri())
    boxes = flame_boxes(browser)
    assert boxes["grew"][0] == 40 and boxes["grew"][1].startswith("hsl(16,")
    assert boxes["gone"][0] == 20 and boxes["gone"][1].startswith("hsl(205,")
    assert boxes["steady"][1] == boxes["main"][1] == "#e3e7ec"
    assert "grew: A 20.00%, B 59.50%, +39.50 points" in texts(browser, ".flame g title")
    assert browser.get_log("browser") == []
