import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import tfwpl
from tests.support import ticket_rows, write_csv

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
ATTACK = "</script><script>window.ran=1</script><img src=x onerror=window.ran=1>'\""


@pytest.mark.skipif(not BROWSER and not os.environ.get("CI"), reason="no Chromium")
def test_the_slider_shows_the_true_figures_and_users_text_does_not_run():
    header, *rows = ticket_rows()
    rows = [(n, f"{ATTACK} {text}", f"{ATTACK}{label}") for n, text, label in rows]
    model = tfwpl.train(
        write_csv("tickets.csv", [header, *rows]),
        preset="fast",
        folds=0,
        base_rate={f"{ATTACK}login": 0.05},
    )
    stored = np.load(model.path / "assets.extra/held_out.npz")
    truth, scores = (stored[f"test.{name}"][:, 1] for name in ("targets", "scores"))
    requests, errors = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", errors.append)
        page.on("pageerror", errors.append)
        page.goto(address := model.report.absolute().as_uri())
        form = page.locator(".slider").nth(1)

        def shown():
            return form.locator("output").all_inner_texts()

        chosen, figures = shown(), model.card["metrics"]["test"]["labels"][model.labels[1]]
        assert page.locator("h2").first.inner_text() == "What happens to 1,000 rows in service"
        assert form.bounding_box()["y"] < page.viewport_size["height"]
        flagged, right, wrong, missed = map(float, chosen[:4])
        assert flagged == right + wrong == pytest.approx(1_000 * figures["flag_share"], abs=1)
        assert (right, missed) == (round(50 * figures["recall"]), 50 - right)
        assert chosen[4:7] == [f"{figures[n]:.3f}" for n in ("threshold", "precision", "recall")]
        form.locator("input").press("Home")
        assert shown() == [
            "1,000",
            "50",
            "950",
            "0",
            f"{scores.min():.3f}",
            "0.050",
            "1.000",
            "100%",
        ]
        form.locator("input").press("End")
        assert shown()[4] == f"{scores.max():.3f}" and int(shown()[3]) >= 50 - 50 / truth.sum() - 1
        form.get_by_role("button").click()
        assert shown() == chosen
        rarer = page.locator("#lower-rates tr").last.locator("td").all_inner_texts()
        assert rarer[0] == model.labels[2] and "as tested" in rarer[1] and len(rarer) == 5
        assert ATTACK in page.locator(".mistake p").first.inner_text()
        assert page.evaluate("window.ran") is None
    assert (requests, errors) == ([address], [])
