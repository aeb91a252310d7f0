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
    model = tfwpl.train(write_csv("tickets.csv", [header, *rows]), preset="fast")
    stored = np.load(model.path / "assets.extra/held_out.npz")
    truth, scores = (stored[f"validation.{name}"][:, 1] for name in ("targets", "scores"))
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

        chosen, figures = shown(), model.card["metrics"]["validation"]["labels"][model.labels[1]]
        assert chosen[:3] == [f"{figures[key]:.3f}" for key in ("threshold", "precision", "recall")]
        form.locator("input").press("Home")
        assert shown()[1:] == [f"{truth.mean():.3f}", "1.000", "100.0%"]
        form.locator("input").press("End")
        assert shown()[::3] == [f"{scores.max():.3f}", f"{1 / len(scores):.1%}"]
        form.get_by_role("button").click()
        assert shown() == chosen
        assert ATTACK in page.locator(".mistake p").first.inner_text()
        assert page.evaluate("window.ran") is None
    assert (requests, errors) == ([address], [])
